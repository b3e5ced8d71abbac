import os
import shutil
import signal
import site
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from loadtests.server import LocalServer
from serve_app.cli.processes import processes_of
from tests.support.waiting import wait_until

REPOSITORY = Path(__file__).parents[2]


def install(source: str, folder: Path) -> Path:
    """Into a new environment, which borrows this one's third-party packages but cannot see the checkout."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    pip = [folder / "bin/python", "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([*pip, "--quiet", source], check=True, cwd=folder)
    assert (packages / "serve_app").is_dir()
    return folder / "bin/retentive"


def git_url_of_the_work_tree(folder: Path) -> str:
    shutil.copytree(REPOSITORY, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "all"],
    ):
        subprocess.run(
            ["git", *arguments], cwd=folder, check=True, capture_output=True, env={"PATH": os.environ["PATH"]}
        )
    return f"git+{folder.as_uri()}"


def test_a_wheel_and_a_git_url_each_run_side_by_side_and_stop_without_a_trace(tmp_path: Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=REPOSITORY, check=True
    )
    sources = {"wheel": str(next(tmp_path.glob("*.whl"))), "git": git_url_of_the_work_tree(tmp_path / "source")}
    servers = [
        LocalServer(folder, [str(install(source, folder))], RETENTIVE_DATA_DIR=str(folder / "data"))
        for name, source in sources.items()
        for folder in [tmp_path / name]
    ]
    # One is started by an embedding program, whose router lives in its `__main__`.
    embedded = servers[0]
    embedded.launch_command = [embedded.folder / "bin/python", REPOSITORY / "examples/notes.py", str(embedded.port)]
    try:
        for server in servers:
            server.start()
        for server in servers:
            client = server.client()
            client.ingest(text=server.folder.name, user_id="ana")
            assert [result["text"] for result in client.query(query="x", user_id="ana")["results"]] == [
                server.folder.name
            ]
        assert embedded.client().call("GET", "/notes/teams/ana?about=x") == ["wheel"]
        assert embedded.client().call("POST", "/notes/teams/ana", {"text": "x"})["tenant"] == "benchmark"
        for server, number in zip(servers, (signal.SIGINT, signal.SIGTERM), strict=True):
            assert server.stop(number) == 0
            assert server.processes() == []
    finally:
        for server in servers:
            server.remove()


def test_ctrl_c_during_the_start_leaves_no_process(unstarted_server: LocalServer) -> None:
    unstarted_server.launch()
    wait_until(lambda: len(processes_of(unstarted_server.run_dir)) > 5)

    assert unstarted_server.stop(signal.SIGINT) == 0
    assert unstarted_server.processes() == []
    assert "Traceback" not in unstarted_server.output()


def test_up_names_a_misspelt_variable_before_it_starts(tmp_path: Path) -> None:
    server = LocalServer(tmp_path, RETENTIVE_DATABASE_URI="secret")
    with socket.create_server(("127.0.0.1", server.port)):
        server.launch()
        server.process.wait(60)
    server.remove()

    assert server.output().startswith("RETENTIVE_DATABASE_URI is not a setting. Did you mean RETENTIVE_DATABASE_URL?")


@pytest.mark.parametrize(("replacement", "fault"), [(None, "root key is missing"), ("0" * 64, "root key is wrong")])
def test_up_never_replaces_the_root_key_of_a_store(
    unstarted_server: LocalServer, replacement: str | None, fault: str
) -> None:
    unstarted_server.new_key("acme")
    root_key = unstarted_server.data_dir / "root.key"
    root_key.unlink()
    if replacement:
        root_key.write_text(replacement)
    unstarted_server.launch()

    assert unstarted_server.process.wait(60) == 1
    assert fault in unstarted_server.output()
    assert "Traceback" not in unstarted_server.output()
    assert (root_key.read_text() if root_key.exists() else None) == replacement
    assert unstarted_server.processes() == []


def test_a_plain_copy_of_a_data_folder_opens(unstarted_server: LocalServer, tmp_path: Path) -> None:
    key = unstarted_server.new_key("acme")
    copy = LocalServer(tmp_path / "copy")
    shutil.copytree(unstarted_server.data_dir, copy.data_dir)
    (copy.data_dir / "postgres/data").chmod(0o755)
    try:
        assert key[:10] in copy.cli("key", "list")
    finally:
        copy.remove()
