"""A faiss fast-scan index at two bits a dimension, which proposes rows for exact rescoring.

The code book is a grid laid over each dimension's mean and spread. Most banks are one cell, which is scanned whole.
"""

from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np

from serve_app.kit.arrays import PACKED_ONE, Floats, Mask, Packed, Rows
from serve_app.search.cells import SAMPLE_ROWS_PER_CELL, Cells, cell_and_offset, cells_for

_LEAST_SAMPLE_ROWS, _ROWS_AT_ONCE, _ENTRY_BYTES = 1024, 16_384, 16
_RECOUNT_AT_GROWTH = 1.005
# The four levels that quantise a normal distribution with the least error, in standard deviations.
_LEVELS = np.array([-1.51, -0.4528, 0.4528, 1.51], np.float32)
_GRID = np.stack([np.repeat(_LEVELS, 4), np.tile(_LEVELS, 4)], axis=1)
_NO_ROW, _ANY_ROW = -1, faiss.IDSelectorRange(0, 2**62)

# Each thread has its own such setting.
faiss.omp_set_num_threads(1)
_second_core = ThreadPoolExecutor(1, "sketch", faiss.omp_set_num_threads, (1,))


class Sketch:
    def __init__(self, vectors: Packed) -> None:
        """Slow, and so for another thread. faiss lets the event loop run meanwhile."""
        faiss.omp_set_num_threads(1)
        cells = cells_for(len(vectors))
        sample = _sample_of(vectors, max(_LEAST_SAMPLE_ROWS, cells * SAMPLE_ROWS_PER_CELL))
        self._cells = Cells(sample, cells)
        self._index = _empty_index(sample, self._cells.centres)
        self.rows = self._entries = self._counted_entries = 0
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            self.extend(vectors[start : start + _ROWS_AT_ONCE])

    @property
    def ram_bytes(self) -> int:
        return int(self._entries * (self._index.code_size + _ENTRY_BYTES) + 2 * self._cells.centres.nbytes)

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
        if self._entries > self._counted_entries * _RECOUNT_AT_GROWTH:
            self._cells.count(self._places())
            self._counted_entries = self._entries
        selector = _ANY_ROW if allowed is None else faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))
        query = _in_pairs(query[None])
        cells = self._cells.to_scan(query[0], allowed)
        if len(cells) == 1:
            return self._scan(query, cells, selector, count)[1]
        # One core cannot use all of the memory's bandwidth.
        other_half = _second_core.submit(self._scan, query, cells[1::2].copy(), selector, count)
        scores, rows = self._scan(query, cells[::2].copy(), selector, count)
        other_scores, other_rows = other_half.result()
        return np.append(rows, other_rows).take(np.append(scores, other_scores).argsort()[-count:])

    def _scan(self, query: Floats, cells: Rows, selector: object, count: int) -> tuple[Floats, Rows]:
        parameters = faiss.SearchParametersIVF(sel=selector, nprobe=len(cells))
        scores, rows, unused = np.empty(count, np.float32), np.empty(count, np.int64), np.zeros(len(cells), np.float32)
        pointers = map(faiss.swig_ptr, (cells, unused, scores, rows))
        self._index.search_preassigned_c(1, faiss.swig_ptr(query), count, *pointers, False, parameters)
        found = rows >= 0
        return scores[found], rows[found]

    def _places(self) -> Rows:
        places: Rows = faiss.rev_swig_ptr(self._index.direct_map.array.data(), self.rows)
        return places

    def _label(self, row: int, label: int) -> None:
        cell, offset = cell_and_offset(self._places().item(row))
        faiss.rev_swig_ptr(self._index.invlists.get_ids(cell), offset + 1)[offset] = label


def _empty_index(sample: Floats, centres: Floats) -> "faiss.IndexIVFPQFastScan":
    pairs, quantizer = sample.shape[1] // 2, faiss.IndexFlatIP(sample.shape[1])
    quantizer.add(centres)
    index = faiss.IndexIVFPQFastScan(quantizer, 2 * pairs, len(centres), pairs, 4, faiss.METRIC_INNER_PRODUCT)
    grid = sample.mean(axis=0).reshape(pairs, 1, 2) + sample.std(axis=0).reshape(pairs, 1, 2) * _GRID
    faiss.copy_array_to_vector(grid.ravel(), index.pq.centroids)
    index.by_residual, index.is_trained = False, True
    index.make_direct_map()
    return index


def _sample_of(vectors: Packed, rows: int) -> Floats:
    sample = _unpacked(vectors[:: max(1, len(vectors) // rows)])
    filled = sample.any(axis=1)
    return sample[filled] if filled.any() else sample


def _unpacked(vectors: Packed) -> Floats:
    return _in_pairs(np.divide(vectors, PACKED_ONE, dtype=np.float32))


def _in_pairs(vectors: Floats) -> Floats:
    """With a column of zeros if the dimension is odd."""
    return np.pad(vectors, ((0, 0), (0, 1))) if vectors.shape[1] % 2 else vectors
