"""`retentive up`: checks what it can, starts Ray Serve in a child process, and cleans up after it."""

import http.client
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rich.console import Console

from serve_app.cli.options import back_up_notice, printable
from serve_app.cli.processes import end_processes_of
from serve_app.cli.ray_environment import bind_fault, ray_environment
from serve_app.doctor.machine import check_variables
from serve_app.encoding.model import Device, model_folder, pick_device, prepare_model
from serve_app.errors import SetupError
from serve_app.kit.compile_cache import cache_folder
from serve_app.kit.files import locked, run_dir_of
from serve_app.plugins.registry import Plugins
from serve_app.settings import Settings
from serve_app.storage.store import open_store
from serve_app.tenants.repository import TenantRepository

START_TIMEOUT_S = 600
STOP_TIMEOUT_S = 15
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

console = Console(soft_wrap=True, highlight=False, markup=False, emoji=False)


def run_server(
    settings: Settings, host: str, port: int, plugins: Plugins | None = None, token: str | None = None
) -> None:
    for number in _STOP_SIGNALS:
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt):
        _serve(settings, host, port, plugins.to_bytes() if plugins else b"", token)
    console.print("Stopped.")


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not cut the clean-up short.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _serve(settings: Settings, host: str, port: int, plugins: bytes, token: str | None) -> None:
    # A misspelt RETENTIVE_DATABASE_URL would otherwise start an empty store without a word.
    for finding in check_variables():
        if finding.verdict != "ok":
            console.print(printable(finding.text), style="bold yellow")
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    run_dir = run_dir_of(settings.data_dir)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(settings.data_dir / "up.lock", wait=False))
        except BlockingIOError:
            raise SetupError(f"Another `retentive up` is using {settings.data_dir}.") from None
        end_processes_of(run_dir)
        if fault := bind_fault(host, port):
            raise SetupError(f"Cannot listen on {host}:{port}: {fault}. Choose another with --host or --port.")

        if not any(cache_folder().glob("*")):
            # On another core, while the store and the model are made ready.
            compiling = [sys.executable, "-P", "-c", "import serve_app.search.pool, serve_app.search.cpu_vectors"]
            compiler = stack.enter_context(subprocess.Popen(compiling, stderr=subprocess.DEVNULL))
            stack.callback(compiler.kill)
        with _step(f"Opening the store in {settings.data_dir}"):
            store = stack.enter_context(open_store(settings, may_make_root_key=True))
        if store.made_root_key:
            console.print(back_up_notice(settings), style="bold yellow")
        token = TenantRepository(store).server_token(chosen=token)
        device = pick_device(settings)
        if not model_folder(settings, device).exists():
            # No spinner here: a download draws its own progress bars.
            console.print(f"Fetching and converting the model {settings.model}. This can take a few minutes, once...")
        prepare_model(settings.model_copy(update={"device": device}))

        local_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        with _step(f"Starting Ray Serve on the {'GPU' if device == 'cuda' else 'CPU'}, with its logs in {run_dir}"):
            server = stack.enter_context(_ray_serve(settings, run_dir, device, host, port, plugins))
            _wait_until_healthy(server, run_dir, local_host, port)
        _announce(settings, f"[{local_host}]" if ":" in local_host else local_host, port, token)
        server.wait()
        raise _failure(run_dir, "stopped")


@contextmanager
def _step(title: str) -> Iterator[None]:
    console.print(f"{title}...")
    with console.status(""):
        yield


@contextmanager
def _ray_serve(
    settings: Settings, run_dir: Path, device: Device, host: str, port: int, plugins: bytes
) -> Iterator[subprocess.Popen[bytes]]:
    environment = ray_environment(settings, run_dir) | {"RETENTIVE_DEVICE": device}
    if plugins or settings.routers:
        # Replicas must find the modules that this process would.
        environment["PYTHONPATH"] = os.pathsep.join(str(Path(path).resolve()) for path in [*sys.path, "."])
    with (run_dir / "server.log").open("wb") as log:
        # It stops when its standard input closes, which it also does if this process is killed.
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "deployments.local", host, str(port)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
        )
    try:
        assert server.stdin
        server.stdin.write(b64encode(plugins) + b"\n")
        server.stdin.flush()
        yield server
    finally:
        with suppress(subprocess.TimeoutExpired):
            server.communicate(timeout=STOP_TIMEOUT_S)
        end_processes_of(run_dir)
        server.wait()


def _wait_until_healthy(server: subprocess.Popen[bytes], run_dir: Path, host: str, port: int) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while server.poll() is None and time.monotonic() < deadline:
        connection = http.client.HTTPConnection(host, port, timeout=5)
        with suppress(OSError, http.client.HTTPException):
            if (run_dir / "tmp" / "deployed").exists():
                connection.request("GET", "/health")
                if connection.getresponse().status == 200:
                    return
        connection.close()
        time.sleep(0.1)
    raise _failure(run_dir, "did not start")


def _failure(run_dir: Path, what: str) -> SetupError:
    log = run_dir / "server.log"
    last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
    return SetupError(f"Ray Serve {what}. {log} ends:\n{last_lines}")


def _announce(settings: Settings, host: str, port: int, token: str) -> None:
    if not sys.stdout.isatty():
        # Output that is not a terminal is probably a log, so the line fetches the key instead.
        show = [sys.executable, "-m", "serve_app", "server", "token", "--data-dir", os.fspath(settings.data_dir)]
        token = f"$({shlex.join(show)})"
    url = f"http://{host}:{port}"
    body = json.dumps({"user_id": "me", "text": "I moved to Berlin in May."})
    console.print(f"Retentive is ready at {url}", style="bold green")
    console.print(f"The console is at {url}/console, and the API's pages at {url}/docs. Ctrl-C stops it.")
    console.print("Store a first memory:\n")
    console.print(
        f'curl {url}/v1/blink/ingest -H "Authorization: Bearer {token}" '
        f"-H 'Content-Type: application/json' -d '{body}'"
    )
