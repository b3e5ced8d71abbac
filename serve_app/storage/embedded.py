"""A private Postgres in the data folder: a password, a socket in a private folder, and no TCP."""

import fcntl
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
from psycopg.conninfo import make_conninfo

from serve_app.errors import SetupError
from serve_app.kit.files import locked, run_dir_of, sync_folder, write_private
from serve_app.storage.programs import command_for, make_server_folder, stop_server

START_TIMEOUT_S = 300
INITDB_OPTIONS = ("-U", "retentive", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale")
SERVER_OPTIONS = {
    "listen_addresses": "",
    "port": "5432",
    # Searches are served from the shards, so a larger cache here would only hold ciphertext twice.
    "shared_buffers": "16MB",
    "max_connections": "200",
    "io_method": "sync",
    "jit": "off",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


class EmbeddedPostgres:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        # Private even if the data folder is not.
        self._home = data_dir / "postgres"
        self._cluster = self._home / "data"
        self._password_file = self._home / "password"
        self._log = self._home / "postgres.log"

    def exists(self) -> bool:
        return self._cluster.exists()

    def conninfo(self) -> str:
        return make_conninfo(
            host=str(self._socket_dir()),
            port=SERVER_OPTIONS["port"],
            dbname="postgres",
            user="retentive",
            password=self._password_file.read_text(),
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keep the server up. The first process in starts it and the last one out stops it."""
        self._data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._home.mkdir(mode=0o700, exist_ok=True)
        with (self._home / "users.lock").open("a") as users:
            with locked(self._home / "control.lock"):
                fcntl.flock(users, fcntl.LOCK_SH)
                if not self.exists():
                    self._create()
                if not self._answers():
                    self._start()
            try:
                yield
            finally:
                with locked(self._home / "control.lock"), suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    stop_server(self._cluster)
                    fcntl.flock(users, fcntl.LOCK_UN)

    def revive(self) -> None:
        """Start the server again if it has died under those who hold it `running`."""
        with locked(self._home / "control.lock"):
            if not self.is_alive():
                self._start()

    def is_alive(self) -> bool:
        try:
            pid = int((self._cluster / "postmaster.pid").read_text().partition("\n")[0])
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except (OSError, ValueError, psutil.Error):
            return False

    def _create(self) -> None:
        if not self._password_file.exists():
            write_private(self._password_file, secrets.token_hex(32))
        draft = self._home / f"draft-{os.getpid()}"
        shutil.rmtree(draft, ignore_errors=True)
        make_server_folder(draft)
        initdb = self._launch("initdb", "-D", str(draft), f"--pwfile={self._password_file}", *INITDB_OPTIONS)
        if initdb.wait():
            raise self._failure()
        draft.rename(self._cluster)
        sync_folder(self._home)

    def _start(self) -> None:
        stop_server(self._cluster)
        make_server_folder(self._socket_dir())
        make_server_folder(self._cluster)
        # Nothing uses the cluster now, but Postgres would trust a recycled process id in these.
        for stale in (self._cluster / "postmaster.pid", *self._socket_dir().iterdir()):
            stale.unlink(missing_ok=True)
        options = [f"--{name}={value}" for name, value in SERVER_OPTIONS.items()]
        server = self._launch("postgres", "-D", str(self._cluster), "-k", str(self._socket_dir()), *options)
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self._answers():
            if server.poll() is not None or time.monotonic() > deadline:
                raise self._failure()
            time.sleep(0.03)

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.conninfo(), connect_timeout=10).close()
        except psycopg.OperationalError:
            return False
        return True

    def _launch(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [*command_for(program), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                start_new_session=True,
            )

    def _socket_dir(self) -> Path:
        return run_dir_of(self._data_dir) / "postgres"

    def _failure(self) -> SetupError:
        last_lines = "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])
        return SetupError(f"The embedded Postgres did not start. {self._log} ends:\n{last_lines}")
