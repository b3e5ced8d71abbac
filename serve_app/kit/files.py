"""Private files and folders, and locks that end with their process."""

import fcntl
import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from serve_app.errors import SetupError


def write_private(path: Path, text: str) -> None:
    """Create `path` with mode 600, whole and durably, failing if it exists."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
    sync_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file with mode 600 that takes the place of `path`, whole and durably, if the block succeeds."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def run_dir_of(data_dir: Path) -> Path:
    """The private folder for a data folder's sockets, whose paths may not pass about 100 bytes."""
    name = hashlib.sha256(f"{os.geteuid()}:{data_dir}".encode()).hexdigest()[:12]
    path = Path("/tmp") / f"retentive-{name}"
    path.mkdir(mode=0o700, exist_ok=True)
    found = path.lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise SetupError(f"{path} is not a private folder of yours. Remove it and start again.")
    return path


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold an exclusive lock. Without `wait`, raise `BlockingIOError` if another process has it."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
