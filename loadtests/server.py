"""A `retentive up` of one's own, on loopback, for benchmarks and tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from loadtests.client import Client
from serve_app.cli.processes import processes_of
from serve_app.kit.files import run_dir_of

START_TIMEOUT_S = 400
RETENTIVE = (sys.executable, "-m", "serve_app")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class LocalServer:
    def __init__(self, folder: Path, command: Sequence[str] = RETENTIVE, **environment: str) -> None:
        self.folder = folder.resolve()
        self.data_dir = self.folder / "data"
        self.run_dir = run_dir_of(self.data_dir)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = command
        self.launch_command = [*command, "up", "--data-dir", str(self.data_dir), "--port", str(self.port)]
        self._environment = os.environ | environment
        self._log = self.folder / "up.log"
        self.process: subprocess.Popen[bytes] | None = None

    def launch(self) -> None:
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                self.launch_command, stdout=log, stderr=log, env=self._environment, cwd=self.folder
            )

    def start(self) -> float:
        """Returns the seconds until it was ready."""
        started = time.monotonic()
        self.launch()
        while "\ncurl " not in self.output():
            if self.process.poll() is not None or time.monotonic() - started > START_TIMEOUT_S:
                raise RuntimeError(f"The server did not start:\n{self.output()}")
            time.sleep(0.05)
        return time.monotonic() - started

    def output(self) -> str:
        return self._log.read_text()

    def stop(self, with_signal: int = signal.SIGTERM) -> int:
        self.process.send_signal(with_signal)
        return self.process.wait(90)

    def kill(self) -> None:
        """`kill -9` of everything, Postgres included."""
        processes = self.processes()
        # Frozen first, so that none can react to another's death.
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
        if self.process:
            self.process.wait()

    def remove(self) -> None:
        if self.process and self.process.poll() is None:
            self.stop()
        self.kill()
        shutil.rmtree(self.run_dir, ignore_errors=True)

    def processes(self) -> list[psutil.Process]:
        launcher = [psutil.Process(self.process.pid)] if self.process and self.process.poll() is None else []
        cluster = str(self.data_dir / "postgres" / "data")
        postgres = [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == cluster]
        return launcher + postgres + processes_of(self.run_dir)

    def replicas(self, deployment: str) -> list[psutil.Process]:
        title = f"ray::ServeReplica:retentive:{deployment}"
        return [process for process in processes_of(self.run_dir) if " ".join(process.cmdline()).startswith(title)]

    def pss_bytes(self) -> int:
        return sum(process.memory_full_info().pss for process in self.processes())

    def cli(self, *arguments: str) -> str:
        command = [*self._command, *arguments, "--data-dir", str(self.data_dir)]
        result = subprocess.run(command, env=self._environment, cwd=self.folder, stdout=subprocess.PIPE, check=True)
        return result.stdout.decode()

    def new_key(self, tenant: str) -> str:
        return self.cli("key", "create", "--tenant", tenant).strip()

    def client(self, tenant: str = "benchmark") -> Client:
        return Client(self.url, self.new_key(tenant))


@contextmanager
def scratch_server(**environment: str) -> Iterator[LocalServer]:
    """Not yet started. Its folder is on the disk that TMPDIR names, which should not be a RAM disk."""
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        server = LocalServer(Path(folder), **environment)
        try:
            yield server
        finally:
            server.remove()
