"""A file as a shard holds it."""

import zlib
from sys import getsizeof

import numpy as np

from serve_app.code.schemas import CodeResult
from serve_app.outlining.languages import is_source, language_of
from serve_app.outlining.outline import CHUNK, Outline

_FILE_BYTES, _CHUNK_BYTES = 1024, 32


class CodeFile:
    """Only its vectors change, each once."""

    def __init__(self, outline: Outline, dimension: int) -> None:
        self.path = outline.path
        self.sha256 = outline.sha256
        self.language = language_of(self.path)
        self.is_source = is_source(self.path)
        self.symbols = outline.symbols
        self.chunks = np.frombuffer(outline.chunks, CHUNK)
        self.vectors = np.zeros((len(self.chunks), dimension), np.int16)
        self.lacks_vector = np.ones(len(self.chunks), np.bool_)
        self._deflated = outline.deflated
        held = len(outline.deflated) + len(outline.chunks) + len(outline.entries) + self.vectors.nbytes
        held += sum(map(getsizeof, [self.path, *self.symbols]))
        self.ram_bytes = _FILE_BYTES + _CHUNK_BYTES * len(self.chunks) + held
        """With its entries, which its segment holds."""

    def texts(self, rows: list[int]) -> list[str]:
        spans = self.chunks[["start", "end"]][rows].tolist()
        source = zlib.decompressobj().decompress(self._deflated, max(end for _, end in spans) + 1)
        return [source[start:end].decode(errors="ignore") for start, end in spans]

    def row_at(self, line: int) -> int:
        return max(0, int(self.chunks["start_line"].searchsorted(line, "right")) - 1)

    def result(self, row: int, score: float) -> CodeResult:
        lines = self.chunks[["start_line", "end_line"]][row].tolist()
        [snippet] = self.texts([row])
        return CodeResult(self.path, self.symbols[row] or None, lines[0], lines[1], snippet, round(score, 4))
