"""The erasure log outside Postgres: JSON lines. A heading, then entries, with a bookmark after each addition."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO
from uuid import UUID

import msgspec
from msgspec import Struct

from serve_app.crypto.vault import Vault
from serve_app.erasures.entries import Erasure
from serve_app.errors import SetupError
from serve_app.kit.files import replacing
from serve_app.settings import Settings

FORMAT = 1
_TAIL_BYTES = 65_536


class Heading(Struct):
    retentive_erasure_log: int
    store: str
    complete_since_us: int


class Bookmark(Struct):
    """The lines above it hold all that this snapshot saw."""

    lineage: UUID
    snapshot: str


_decode_line = msgspec.json.Decoder(Erasure | dict[str, str]).decode


def log_path_of(settings: Settings) -> Path | None:
    return settings.erasure_log or (settings.data_dir / "erasures.log" if settings.standalone else None)


def store_id_of(vault: Vault) -> str:
    return vault.digest(b"store", b"")[:8].hex()


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def is_begun(self) -> bool:
        """An empty file may be written over. A device may not, and has no heading."""
        return self.path.exists() and not (self.path.is_file() and self.path.stat().st_size == 0)

    def heading(self) -> Heading:
        with self.path.open("rb") as file:
            try:
                heading = msgspec.json.decode(file.readline(_TAIL_BYTES), type=Heading)
            except (msgspec.DecodeError, UnicodeError):
                raise SetupError(f"{self.path} is not an erasure log.") from None
        if heading.retentive_erasure_log > FORMAT:
            raise SetupError(f"{self.path} was written by a later release. Upgrade Retentive.")
        return heading

    def entries(self) -> Iterator[Erasure]:
        """A last line with no end is being written, or was when its writer died."""
        with self.path.open("rb") as file:
            file.readline()
            for number, line in enumerate(file, start=2):
                if not line.endswith(b"\n"):
                    return
                try:
                    entry = _decode_line(line)
                except (msgspec.DecodeError, UnicodeError):
                    raise SetupError(f"The erasure log {self.path} is damaged at line {number:,}.") from None
                if isinstance(entry, Erasure):
                    yield entry

    def bookmark(self) -> Bookmark | None:
        """None unless the last addition was finished."""
        with self.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().splitlines(keepends=True)
        try:
            return msgspec.json.decode(lines[-1], type=Bookmark) if lines[-1].endswith(b"\n") else None
        except (msgspec.DecodeError, UnicodeError):
            return None

    def append(self, entries: Iterable[Erasure], bookmark: Bookmark) -> None:
        with self.path.open("ab") as file:
            _write(file, entries, bookmark)
            file.flush()
            os.fsync(file.fileno())

    def rewrite(self, heading: Heading, entries: Iterable[Erasure], bookmark: Bookmark) -> None:
        with replacing(self.path) as file:
            file.write(_line(heading))
            _write(file, entries, bookmark)


def _write(file: IO[bytes], entries: Iterable[Erasure], bookmark: Bookmark) -> None:
    file.writelines(map(_line, entries))
    file.write(_line(bookmark))


def _line(value: Struct) -> bytes:
    return msgspec.json.encode(value) + b"\n"
