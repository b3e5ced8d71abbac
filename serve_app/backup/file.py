"""A backup's bytes: a first line, then frames. Each frame's checksum goes on from that of the one before it.

The manifest comes first, then each table as binary COPY data. An empty frame ends each of these parts.
"""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from serve_app.errors import SetupError

FORMAT = 1
FRAME_BYTES = 2**20
_MAGIC = b"retentive backup "
_FRAME = struct.Struct(">II")


class Manifest(Struct):
    revision: str
    taken_us: int
    secrets: dict[str, bytes]
    """Sealed under the root key, which they prove."""
    tables: dict[str, list[str]]
    """Each one's columns."""
    sequences: dict[str, int]


def is_backup_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) in (_MAGIC, b"")


class BackupWriter:
    def __init__(self, file: IO[bytes], manifest: Manifest) -> None:
        self._file, self._checksum, self._pending = file, 0, bytearray()
        file.write(b"%b%d\n" % (_MAGIC, FORMAT))
        self.write(msgspec.json.encode(manifest))
        self.end_part()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._pending += data
        while len(self._pending) >= FRAME_BYTES:
            self._frame()

    def end_part(self) -> None:
        if self._pending:
            self._frame()
        self._frame()

    def _frame(self) -> None:
        data = self._pending[:FRAME_BYTES]
        del self._pending[:FRAME_BYTES]
        self._checksum = zlib.crc32(data, self._checksum)
        self._file.write(_FRAME.pack(len(data), self._checksum))
        self._file.write(data)


class BackupReader:
    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._file, self._path, self._checksum = file, path, 0
        first = file.readline(len(_MAGIC) + 10)
        version = first.removeprefix(_MAGIC).strip()
        if not first.startswith(_MAGIC) or not version.isdigit():
            raise SetupError(f"{path} is not a file that `retentive backup` wrote.")
        if int(version) > FORMAT:
            raise SetupError(f"{path} was written by a later release. Upgrade Retentive.")
        self.manifest = msgspec.json.decode(b"".join(self.part()), type=Manifest)

    def part(self) -> Iterator[bytes]:
        while True:
            size, checksum = _FRAME.unpack(self._read(_FRAME.size))
            if size > FRAME_BYTES:
                raise self._damaged()
            data = self._read(size)
            self._checksum = zlib.crc32(data, self._checksum)
            if checksum != self._checksum:
                raise self._damaged()
            if not data:
                return
            yield data

    def require_end(self) -> None:
        if self._file.read(1):
            raise self._damaged()

    def _read(self, size: int) -> bytes:
        data = self._file.read(size)
        if len(data) < size:
            raise SetupError(f"{self._path} is cut off: it ends before the backup does.")
        return data

    def _damaged(self) -> SetupError:
        return SetupError(f"{self._path} is damaged: its bytes do not match their checksums.")
