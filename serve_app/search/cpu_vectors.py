"""A bank's vectors in RAM: scanned exactly while few, and through a faiss sketch when many."""

import importlib.util
from collections.abc import Sequence
from typing import Self

import numpy as np

from serve_app.kit.arrays import PACKED_ONE, Floats, Packed, Rows, with_room
from serve_app.kit.compiled import compiled, reads, writes
from serve_app.search.picking import greatest, union
from serve_app.search.vector_store import Nearest, Probe, pick

_HAS_FAISS = importlib.util.find_spec("faiss") is not None
if _HAS_FAISS:
    from serve_app.search.sketch import Sketch

EXACT_ROWS = 8192
"""Up to this many rows, in the bank or left by a filter, an exact scan takes under half a millisecond."""
RESCORED_PER_RESULT = 2
SKETCH_STEP_ROWS = 128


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

    def nearest(self, probes: list[Probe], depth: int, others: Sequence[Self] = ()) -> list[Nearest]:
        if others:
            return [pick(probe, self._scan(probe.vector, [self, *others]), depth) for probe in probes]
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

    def _scan(self, query: Floats, stores: Sequence[Self]) -> Packed:
        cosines, start = np.empty(sum([store._count for store in stores]), np.int16), 0
        for store in stores:
            start = _scan_into(cosines, start, store._matrix, store._count, query)
        return cosines

    def _nearest(self, probe: Probe, depth: int) -> Nearest:
        sketch = self._sketch or self._next_sketch
        if probe.allowed is not None and np.count_nonzero(probe.allowed) <= min(EXACT_ROWS, self._count // 2):
            rows = probe.allowed.nonzero()[0]
        elif sketch and sketch.rows:
            likely = sketch.nearest(probe.vector, probe.allowed, depth * RESCORED_PER_RESULT)
            rest = np.arange(sketch.rows, self._count)
            rows = np.concatenate([np.sort(likely), rest if probe.allowed is None else rest[probe.allowed[rest]]])
        else:
            return pick(probe, self._scan(probe.vector, [self]), depth)
        rows = union(rows.take(greatest(_cosines_of(self._matrix, rows, probe.vector), depth)), probe.also)
        return rows, _cosines_of(self._matrix, rows, probe.vector)


@compiled(reads("int16"), reads("float32"))
def _cosine(vector: Packed, query: Floats) -> int:
    total = np.float32(0)
    for place in range(len(query)):
        total += vector[place] * query[place]
    return min(max(int(total), -PACKED_ONE), PACKED_ONE)


@compiled(writes("int16"), "int64", reads("int16", 2), "int64", reads("float32"))
def _scan_into(cosines: Packed, start: int, matrix: Packed, count: int, query: Floats) -> int:
    for row in range(count):
        cosines[start + row] = _cosine(matrix[row], query)
    return start + count


@compiled(reads("int16", 2), reads("int64"), reads("float32"))
def _cosines_of(matrix: Packed, rows: Rows, query: Floats) -> Packed:
    cosines = np.empty(len(rows), np.int16)
    for place in range(len(rows)):
        cosines[place] = _cosine(matrix[rows[place]], query)
    return cosines
