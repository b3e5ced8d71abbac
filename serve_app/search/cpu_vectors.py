"""A bank's vectors in RAM: scanned exactly while few, and through a faiss sketch when many."""

import importlib.util

import numpy as np

from serve_app.kit.arrays import PACKED_ONE, Floats, Mask, Packed, Rows, largest, with_room
from serve_app.search.vector_store import Probe

_HAS_FAISS = importlib.util.find_spec("faiss") is not None
if _HAS_FAISS:
    from serve_app.search.sketch import Sketch

EXACT_ROWS = 4096
"""Up to this many rows, in the bank or left by a filter, an exact scan takes under half a millisecond."""
RESCORED_PER_RESULT = 2
SKETCH_STEP_ROWS = 128
_BLOCK_ROWS = 256


class CpuVectors:
    gpu_bytes = 0

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self._matrix: Packed = np.zeros((0, dimension), np.int16)
        self._count = 0
        self._sketch: Sketch | None = None
        self._next_sketch: Sketch | None = None
        self._puts_since_fit = 0

    @property
    def ram_bytes(self) -> int:
        return self._matrix.nbytes + sum(sketch.ram_bytes for sketch in self._sketches())

    def get(self, row: int) -> Packed:
        vector: Packed = self._matrix[row]
        return vector

    def put(self, row: int, vector: Packed) -> None:
        if row == self._count:
            self._count += 1
            self._matrix = with_room(self._matrix, self._count)
        else:
            for sketch in self._sketches():
                sketch.overwrite(row, vector)
        self._matrix[row] = vector
        self._puts_since_fit += 1

    def nearest(self, probes: list[Probe], depth: int) -> list[tuple[Rows, Floats]]:
        return [self._nearest(probe, depth) for probe in probes]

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

    def _fit_is_old(self) -> bool:
        return self._puts_since_fit > self._count // 2

    def _sketches(self) -> list["Sketch"]:
        return [sketch for sketch in (self._sketch, self._next_sketch) if sketch]

    def _nearest(self, probe: Probe, depth: int) -> tuple[Rows, Floats]:
        query = probe.vector / np.float32(PACKED_ONE)
        sketch = self._sketch or self._next_sketch
        if probe.allowed is not None and np.count_nonzero(probe.allowed) <= EXACT_ROWS:
            rows = probe.allowed.nonzero()[0]
            cosines = self._cosines(query, rows)
        else:
            rows, cosines = self._scan(query, probe.allowed, start=sketch.rows if sketch else 0)
            if sketch and sketch.rows:
                likely = sketch.nearest(probe.vector, probe.allowed, depth * RESCORED_PER_RESULT)
                rows = np.concatenate([rows, likely])
                cosines = np.concatenate([cosines, self._cosines(query, likely)])
        if len(rows) <= depth:
            return rows, cosines
        best = largest(cosines, depth)
        return np.concatenate([rows[best], probe.also]), np.concatenate(
            [cosines[best], self._cosines(query, probe.also)]
        )

    def _cosines(self, query: Floats, rows: Rows) -> Floats:
        return _products(self._matrix.take(rows, axis=0), query)

    def _scan(self, query: Floats, allowed: Mask | None, start: int) -> tuple[Rows, Floats]:
        cosines = _products(self._matrix[start : self._count], query)
        if allowed is None:
            return np.arange(start, self._count), cosines
        kept = allowed[start:].nonzero()[0]
        return kept + start, cosines[kept]


def _products(vectors: Packed, query: Floats) -> Floats:
    products = np.empty(len(vectors), np.float32)
    # In blocks, so that the widened copy stays in the processor's cache.
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        np.dot(vectors[block].astype(np.float32), query, out=products[block])
    return products
