"""A faiss fast-scan index at two bits a dimension, which proposes rows for exact rescoring.

The code book is a grid laid over each dimension's mean and spread. Most banks are one cell, which is scanned whole.
A very large one is clustered, and its cells are scanned nearest first, until they hold a share of the allowed rows.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import faiss
import numpy as np

from serve_app.kit.arrays import PACKED_ONE, Floats, Mask, Packed, Rows

CLUSTERED_ROWS = 200_000
SCANNED_PER_ROOT = 280
"""Times the square root of the rows: 63% of 200,000, and 28% of a million."""
LEAST_SCANNED = 16_384
CROWDING = 2
"""A cell is crowded if allowed rows are this much commoner there than in the bank."""

_GRID_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CELL, _CLUSTERING_ROUNDS = 1024, 32, 4
_COUNTED_ROWS, _ROWS_AT_ONCE, _ENTRY_BYTES = 32_768, 16_384, 16
# The four levels that quantise a normal distribution with the least error, in standard deviations.
_LEVELS = np.array([-1.51, -0.4528, 0.4528, 1.51], np.float32)
_GRID = np.stack([np.repeat(_LEVELS, 4), np.tile(_LEVELS, 4)], axis=1)
_NO_ROW, _OFFSET_BITS = -1, 32
_RECOUNT_AT = 1.005
_ONLY_CELL = np.zeros(1, np.int64)
_ANY_ROW = faiss.IDSelectorRange(0, 2**62)

faiss.omp_set_num_threads(1)
_second_core = ThreadPoolExecutor(1, "sketch", faiss.omp_set_num_threads, (1,))


class _Census(NamedTuple):
    """Of every `step`th row, when there were so many `entries`."""

    entries: int
    step: int
    cells: Rows
    sizes: Rows


class Sketch:
    def __init__(self, vectors: Packed) -> None:
        """Slow, but faiss lets other threads run meanwhile."""
        faiss.omp_set_num_threads(1)  # Each thread has its own setting.
        cells = math.isqrt(len(vectors)) if len(vectors) >= CLUSTERED_ROWS else 1
        sample = _sample_of(vectors, max(_GRID_SAMPLE_ROWS, cells * _SAMPLE_ROWS_PER_CELL))
        self._centres = _centres_of(sample, min(cells, len(sample)))
        pairs, quantizer = sample.shape[1] // 2, faiss.IndexFlatIP(sample.shape[1])
        quantizer.add(self._centres)
        index = faiss.IndexIVFPQFastScan(quantizer, 2 * pairs, quantizer.ntotal, pairs, 4, faiss.METRIC_INNER_PRODUCT)
        grid = sample.mean(axis=0).reshape(pairs, 1, 2) + sample.std(axis=0).reshape(pairs, 1, 2) * _GRID
        faiss.copy_array_to_vector(grid.ravel(), index.pq.centroids)
        index.by_residual, index.is_trained = False, True
        index.make_direct_map()
        self._index = index
        self.rows = self._entries = 0
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            self.extend(vectors[start : start + _ROWS_AT_ONCE])
        self._census = self._count_cells()

    @property
    def ram_bytes(self) -> int:
        return int(self._entries * (self._index.code_size + _ENTRY_BYTES) + 2 * self._centres.nbytes)

    def extend(self, vectors: Packed) -> None:
        self._index.add(_unpacked(vectors))
        self.rows, self._entries = self.rows + len(vectors), self._entries + len(vectors)

    def overwrite(self, row: int, vector: Packed) -> None:
        """The old entry stays in its cell, with no row, until the next sketch."""
        if row >= self.rows:
            return
        self._label(row, _NO_ROW)
        if vector.any():
            # faiss can only append, so the new last row is renumbered.
            self.extend(vector[None])
            self._places()[row] = self._places()[-1]
            self._label(row, row)
            self.rows = self._index.ntotal = self.rows - 1
            self._index.direct_map.array.resize(self.rows)

    def nearest(self, query: Floats, allowed: Mask | None, count: int) -> Rows:
        selector = _ANY_ROW
        if allowed is not None:
            selector = faiss.IDSelectorBitmap(np.packbits(allowed := allowed[: self.rows], bitorder="little"))
        query = _in_pairs(query[None])
        cells = self._cells_for(query[0], allowed)
        if len(cells) == 1:
            return self._scan(query, cells, selector, count)[1]
        # One core cannot use all of the memory's bandwidth.
        other_half = _second_core.submit(self._scan, query, cells[1::2].copy(), selector, count)
        halves = self._scan(query, cells[::2].copy(), selector, count), other_half.result()
        scores, rows = map(np.concatenate, zip(*halves, strict=True))
        best: Rows = rows[scores.argsort()[-count:]]
        return best

    def _scan(self, query: Floats, cells: Rows, selector: object, count: int) -> tuple[Floats, Rows]:
        parameters = faiss.SearchParametersIVF()
        parameters.sel, parameters.nprobe = selector, len(cells)
        scores, rows, unused = np.empty(count, np.float32), np.empty(count, np.int64), np.zeros(len(cells), np.float32)
        pointers = map(faiss.swig_ptr, (cells, unused, scores, rows))
        self._index.search_preassigned_c(1, faiss.swig_ptr(query), count, *pointers, False, parameters)
        found = rows >= 0
        return scores[found], rows[found]

    def _cells_for(self, query: Floats, allowed: Mask | None) -> Rows:
        if len(self._centres) == 1:
            return _ONLY_CELL
        if self._entries > self._census.entries * _RECOUNT_AT:
            self._census = self._count_cells()
        _, step, cells, sizes = self._census
        order, held = np.argsort(self._centres @ -query), sizes
        if allowed is not None:
            held = np.bincount(cells, allowed[::step][: len(cells)], len(order))
            is_crowded = held * len(cells) > CROWDING * sizes * held.sum()
            if held[is_crowded].sum() > held.sum() / 2:
                # The filter goes by topic, so the nearest cells may say little about where the best allowed rows are.
                return order
        wanted = max(held.sum() * SCANNED_PER_ROOT / math.sqrt(self.rows), LEAST_SCANNED / step)
        return order[: held[order].cumsum().searchsorted(wanted) + 1]

    def _count_cells(self) -> _Census:
        step = self.rows // _COUNTED_ROWS | 1
        cells = self._places()[::step] >> _OFFSET_BITS
        return _Census(self._entries, step, cells, np.bincount(cells, minlength=len(self._centres)))

    def _places(self) -> Rows:
        """Each row's cell, then its offset there."""
        places: Rows = faiss.rev_swig_ptr(self._index.direct_map.array.data(), self.rows)
        return places

    def _label(self, row: int, label: int) -> None:
        cell, offset = divmod(self._places().item(row), 1 << _OFFSET_BITS)
        faiss.rev_swig_ptr(self._index.invlists.get_ids(cell), offset + 1)[offset] = label


def _sample_of(vectors: Packed, rows: int) -> Floats:
    sample = _unpacked(vectors[:: max(1, len(vectors) // rows)])
    filled = sample.any(axis=1)
    return sample[filled] if filled.any() else sample


def _centres_of(sample: Floats, cells: int) -> Floats:
    means = faiss.Kmeans(sample.shape[1], cells, niter=_CLUSTERING_ROUNDS, spherical=True, min_points_per_centroid=1)
    means.train(sample)
    centres: Floats = means.centroids
    return centres


def _unpacked(vectors: Packed) -> Floats:
    return _in_pairs(vectors.astype(np.float32) / PACKED_ONE)


def _in_pairs(vectors: Floats) -> Floats:
    """With a column of zeros if the dimension is odd."""
    return np.pad(vectors, ((0, 0), (0, 1))) if vectors.shape[1] % 2 else vectors
