"""The rig's Postgres: on a host of its own, reached over TCP, and on a small file system."""

import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
import psycopg

from loadtests.rig.network import Host
from loadtests.rig.sandbox import SCRATCH, run
from loadtests.rig.waiting import wait_for
from serve_app.storage.embedded import INITDB_OPTIONS, SERVER_OPTIONS
from serve_app.storage.programs import command_for, make_server_folder

DISK_MIB = 640
# The log needs a new segment every few seconds, so a full disk stops it too, and not only the tables.
_OPTIONS = SERVER_OPTIONS | {"wal_recycle": "off", "max_wal_size": "64MB", "unix_socket_directories": ""}


class Postgres:
    def __init__(self, host: Host) -> None:
        self.host = host
        self._disk = SCRATCH / "disk"
        self._data = self._disk / "data"
        self._disk.mkdir()
        run("mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "disk", self._disk)
        make_server_folder(self._data)
        password, password_file = secrets.token_hex(16), SCRATCH / "password"
        password_file.write_text(password)
        self.url = f"postgresql://retentive:{password}@{host.address}/postgres"
        if self._launch("initdb", f"--pwfile={password_file}", *INITDB_OPTIONS, "--wal-segsize=1").wait():
            raise RuntimeError(f"initdb failed:\n{(SCRATCH / 'postgres.log').read_text()}")
        (self._data / "pg_hba.conf").write_text("host all all samenet scram-sha-256\n")
        self._server: subprocess.Popen[bytes] | None = None
        self.keep_up()

    def keep_up(self) -> None:
        """Does what a supervisor would, and returns once the server answers."""

        def answers() -> bool:
            if not self._server or self._server.poll() is not None:
                self.kill()
                options = _OPTIONS | {"listen_addresses": self.host.address}
                self._server = self._launch("postgres", *(f"--{name}={value}" for name, value in options.items()))
            with suppress(psycopg.OperationalError):
                return bool(self.sql("SELECT 1"))
            return False

        wait_for("Postgres to answer", answers)

    def kill(self) -> None:
        """`kill -9` of the server and all its backends."""
        while found := [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(self._data)]:
            for process in found:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        if self._server:
            self._server.wait()
        (self._data / "postmaster.pid").unlink(missing_ok=True)

    @contextmanager
    def disk_full(self) -> Iterator[None]:
        ballast = self._disk / "ballast"
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self._disk).free - 2**23)
            file.seek(0, os.SEEK_END)
            while True:
                file.write(bytes(2**16))
        try:
            yield
        finally:
            ballast.unlink()

    def sql(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url, autocommit=True, connect_timeout=5) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def _launch(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        command = self.host.command(*command_for(program), "-D", self._data, *arguments)
        with (SCRATCH / "postgres.log").open("ab") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, cwd="/", env={"PATH": os.environ["PATH"]})
