import json
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from retentive_client.cli import app
from retentive_client.editors.launching import launch_command
from retentive_client.errors import RetentiveError
from retentive_client.state import key_for
from tests.agents.support import Agent
from tests.client.support import COMMAND, dead_address, environment, repository, run, write
from tests.support.cluster import Api, Cluster


def install(*arguments: str) -> None:
    CliRunner().invoke(app, ["install", *arguments], catch_exceptions=False)


async def test_what_install_writes_starts_the_server_and_the_hook(
    cluster: Cluster, api: Api, home: Path, tmp_path: Path
) -> None:
    url, shop = await cluster.serve(api), repository(tmp_path / "shop", {"a.py": ""}, "git@git.example:acme/shop")
    command = [*COMMAND, "install", "claude-code", "--hook", "--url", f"{url}/mcp"]
    refused = await run(command, shop, BLINK_API_KEY="rtv_wrong")
    assert (refused.returncode, list(home.iterdir())) == (1, [])
    assert "refused the API key" in refused.stderr
    assert (await run(command, shop, BLINK_API_KEY=api.key)).returncode == 0

    entry = json.loads((home / ".claude.json").read_text())["mcpServers"]["retentive"]
    async with Client(StdioServerParameters(**entry | {"env": environment(**entry["env"])}, cwd=shop)) as client:
        await Agent(client).add("Prices are\nwhole cents", memory_id="money")
    [group] = json.loads((home / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    printed = (await run(group["hooks"][0]["command"], shop)).stdout
    assert "git.example/acme/shop" in printed and ", money) Prices are whole cents\n" in printed
    with dead_address() as (down, _):
        silent = await run([*COMMAND, "recall", "--url", down], shop, BLINK_API_KEY=api.key)
    assert (silent.returncode, silent.stdout, silent.stderr) == (0, "", "")


def test_it_keeps_what_is_there_and_puts_the_key_in_no_configuration(
    home: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    old = {"theme": "café", "mcpServers": {"other": {}, "retentive": {"env": {"BLINK_API_KEY": "old", "A": "1"}}}}
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]}}
    shop = repository(tmp_path / "shop", {"src/a.py": "", ".claude/settings.json": json.dumps(hooks)})
    dotfile = write(tmp_path, {"dotfiles/mcp.json": "\ufeff" + json.dumps(old)}) / "dotfiles/mcp.json"
    (home / ".cursor").mkdir()
    (home / ".cursor/mcp.json").symlink_to(dotfile)
    commented = write(home, {".codeium/windsurf/mcp_config.json": "{} // mine"}) / ".codeium/windsurf/mcp_config.json"
    monkeypatch.chdir(shop / "src")

    with dead_address() as (url, _):
        install("Cursor", "--url", url, "--key", "Bearer rtv_new ")
        for source in ("git+https://git.example/old", "git+https://ana:hunter2@git.example/r#subdirectory=client"):
            install("claude-code", "--url", url, "--project", "--hook", "--from", source)
        with pytest.raises(RetentiveError, match=r"mcp_config.json is not plain JSON.*comments"):
            install("windsurf", "--url", url)
        assert commented.read_text() == "{} // mine"
        commented.write_text("\n")
        install("windsurf", "--url", url)

    cursor = json.loads(dotfile.read_text())
    assert (cursor["theme"], cursor["mcpServers"]["other"]) == ("café", {})
    assert cursor["mcpServers"]["retentive"]["env"] == {"A": "1", "BLINK_API_URL": url}
    assert json.loads(commented.read_text())["mcpServers"]["retentive"]["args"][-1] == "serve"
    assert json.loads((shop / ".mcp.json").read_text())["mcpServers"]["retentive"]["command"] == "uvx"
    groups = json.loads((shop / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    ours = f"uvx --from 'git+https://git.example/r#subdirectory=client' retentive-mcp recall --url {url}"
    assert [group["hooks"][0]["command"] for group in groups] == ["date", ours]

    [holder] = [path for path in tmp_path.rglob("*") if path.is_file() and b"rtv_new" in path.read_bytes()]
    assert (holder.stat().st_mode & 0o077, holder.with_name(".gitignore").read_text()) == (0, "*\n")
    with pytest.raises(RetentiveError, match="no API key"):
        key_for("http://elsewhere.example")


def test_a_copy_from_git_is_started_from_the_same_commit(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    origin = {"url": "ssh://git@git.example/r", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    record = {"METADATA": "Name: retentive-client", "direct_url.json": json.dumps(origin)}
    monkeypatch.syspath_prepend(write(tmp_path / "retentive_client-1.dist-info", record).parent)
    assert launch_command(None, shared=True)[2] == "git+ssh://git@git.example/r@abc#subdirectory=client"
