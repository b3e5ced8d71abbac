"""A bank's vectors in RAM: scanned exactly while few, and through a faiss sketch when many."""

import importlib.util
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from serve_app.kit.arrays import Floats, Mask, Packed, Rows, with_room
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
SKETCH_STEP_ROWS = 128


class CpuVectors:
    gpu_bytes = 0

    def __init__(self, dimension: int, rows: int = 0) -> None:
        """With room for `rows` from the start."""
        self.dimension = dimension
        self._matrix: Packed = np.zeros((rows, dimension), np.int16)
        self._count = 0
        self._block: Block | None = None
        self._sketch: Sketch | None = None
        self._next_sketch: Sketch | None = None
        self._puts_since_fit = 0

    @property
    def ram_bytes(self) -> int:
        return self._matrix.nbytes + sum(sketch.ram_bytes for sketch in self._sketches())

    def get(self, row: int) -> Packed:
        vector: Packed = self._matrix[row]
        return vector

    def put(self, rows: list[int], vectors: Packed) -> None:
        for sketch in self._sketches():
            for place in range(bisect_left(rows, self._count)):
                sketch.overwrite(rows[place], vectors[place])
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
            sketch, matrix = self._sketch or self._next_sketch, self._matrix[: self._count]
            if sketch and sketch.rows:
                return [_Sketched(matrix, sketch, query) for query in queries]
            return [AllCosines(cosines_of(matrix, np.arange(self._count), query)) for query in queries]

        return finish

    def needs_tidying(self) -> bool:
        if self._sketch is None:
            return _HAS_FAISS and self._count > EXACT_ROWS
        lag = self._count - self._sketch.rows
        return self._next_sketch is not None or self._fit_is_old() or lag >= SKETCH_STEP_ROWS

    def tidy(self) -> None:
        vectors = self._matrix[: self._count]
        if self._next_sketch is None and (self._sketch is None or self._fit_is_old()):
            self._next_sketch, self._puts_since_fit = Sketch(vectors), 0
            return
        for sketch in self._sketches():
            if self._count - sketch.rows >= SKETCH_STEP_ROWS:
                sketch.extend(vectors[sketch.rows : sketch.rows + SKETCH_STEP_ROWS])
                return
        if self._next_sketch:
            self._sketch, self._next_sketch = self._next_sketch, None

    def _new_block(self) -> Block:
        self._block = Block(self._matrix.ctypes.data, self._count, self._matrix)
        return self._block

    def _fit_is_old(self) -> bool:
        return self._puts_since_fit > self._count // 2

    def _sketches(self) -> list["Sketch"]:
        return [sketch for sketch in (self._sketch, self._next_sketch) if sketch]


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
