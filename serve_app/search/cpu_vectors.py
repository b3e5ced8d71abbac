"""A bank's vectors in RAM: scanned exactly while few, and through a faiss sketch when many."""

import asyncio
import importlib.util
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from serve_app.kit.arrays import Floats, Mask, Packed, Rows, with_room
from serve_app.kit.pacing import paced
from serve_app.search.picking import greatest
from serve_app.search.products import Block, cosines_of, scan_in_background
from serve_app.search.vector_store import AllCosines, Cosines, Scan

_HAS_FAISS = importlib.util.find_spec("faiss") is not None
if _HAS_FAISS:
    from serve_app.search.sketch import Sketch

EXACT_ROWS = 8192
"""Up to this many rows, in the bank or left by a filter, an exact scan takes under half a millisecond."""
RESCORED_PER_RESULT = 2
LEAST_RESCORED = 256
SKETCH_STEP_ROWS = 32


class CpuVectors:
    gpu_bytes = 0

    def __init__(self, dimension: int, rows: int = 0) -> None:
        """With room for `rows` from the start, and for a few more, since growing copies them all."""
        self.dimension = dimension
        self._matrix: Packed = np.zeros((rows + rows // 32, dimension), np.int16)
        self._count = 0
        self._block: Block | None = None
        self._sketch: Sketch | None = None
        self._overwritten: set[int] | None = None
        """While the next sketch is being made."""
        self._puts_since_fit = 0

    @property
    def ram_bytes(self) -> int:
        return self._matrix.nbytes + (self._sketch.ram_bytes if self._sketch else 0)

    def get(self, row: int) -> Packed:
        vector: Packed = self._matrix[row]
        return vector

    def put(self, rows: list[int], vectors: Packed) -> None:
        reused = rows[: bisect_left(rows, self._count)]
        if self._overwritten is not None:
            self._overwritten.update(reused)
        if self._sketch:
            for row, vector in zip(reused, vectors, strict=False):
                self._sketch.overwrite(row, vector)
        if rows[-1] >= self._count:
            self._count = rows[-1] + 1
            self._matrix, self._block = with_room(self._matrix, self._count), None
        self._matrix[rows] = vectors
        self._puts_since_fit += len(rows)

    def scan(self, queries: list[Floats], others: Sequence[Self] = ()) -> Scan:
        blocks = [store._block or store._new_block() for store in (self, *others)] if others else []
        scans = [scan_in_background(blocks, query) for query in queries] if others else []

        async def finish() -> Sequence[Cosines]:
            if others:
                return [AllCosines(await cosines) for cosines in scans]
            matrix = self._matrix[: self._count]
            if self._sketch:
                return [_Sketched(matrix, self._sketch, query) for query in queries]
            return [AllCosines(cosines_of(matrix, np.arange(self._count), query)) for query in queries]

        return finish

    def needs_tidying(self) -> bool:
        return self._needs_new_sketch() or bool(self._sketch and self._count - self._sketch.rows >= SKETCH_STEP_ROWS)

    async def tidy(self) -> None:
        if self._needs_new_sketch():
            await self._sketch_anew()
        elif sketch := self._sketch:
            sketch.extend(self._matrix[sketch.rows : sketch.rows + SKETCH_STEP_ROWS])

    async def _sketch_anew(self) -> None:
        self._puts_since_fit = 0
        self._overwritten = overwritten = set[int]()
        try:
            sketch = await asyncio.to_thread(Sketch, self._matrix[: self._count])
            async for _ in paced(iter(overwritten.__len__, 0)):
                sketch.overwrite(row := overwritten.pop(), self._matrix[row])
            self._sketch = sketch
        finally:
            self._overwritten = None

    def _new_block(self) -> Block:
        self._block = Block(self._matrix.ctypes.data, self._count, self._matrix)
        return self._block

    def _needs_new_sketch(self) -> bool:
        if self._sketch is None:
            return _HAS_FAISS and self._count > EXACT_ROWS
        return self._puts_since_fit > self._count // 2


class _Sketched(NamedTuple):
    matrix: Packed
    sketch: "Sketch"
    query: Floats

    def nearest(self, allowed: Mask | None, count: int) -> Rows:
        if allowed is not None and np.count_nonzero(allowed) <= min(EXACT_ROWS, len(allowed) // 2):
            rows = allowed.nonzero()[0]
        else:
            likely = self.sketch.nearest(self.query, allowed, max(count * RESCORED_PER_RESULT, LEAST_RESCORED))
            rest = np.arange(self.sketch.rows, len(self.matrix))
            rows = np.concatenate([np.sort(likely), rest if allowed is None else rest[allowed[rest]]])
        return rows.take(greatest(self.of(rows), count))

    def of(self, rows: Rows) -> Packed:
        return cosines_of(self.matrix, rows, self.query)
