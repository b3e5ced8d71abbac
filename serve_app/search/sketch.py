"""A faiss fast-scan index at two bits a dimension, which proposes rows for exact rescoring.

Every allowed row is scanned, so a filter costs no recall, and there is no graph or clustering to repair
after a removal. The code book is a grid laid over each dimension's mean and spread, so nothing is trained.
"""

import faiss
import numpy as np

from serve_app.kit.arrays import PACKED_ONE, Floats, Mask, Packed, Rows

_SAMPLE_ROWS = 1024
# The four levels that quantise a normal distribution with the least error, in standard deviations.
_LEVELS = np.array([-1.51, -0.4528, 0.4528, 1.51], np.float32)
_GRID = np.stack([np.repeat(_LEVELS, 4), np.tile(_LEVELS, 4)], axis=1)

faiss.omp_set_num_threads(1)


class Sketch:
    def __init__(self, vectors: Packed) -> None:
        """Fit the code book to `vectors`. The sketch starts empty."""
        sample = _in_pairs(vectors[:: max(1, len(vectors) // _SAMPLE_ROWS)] / PACKED_ONE)
        filled = sample.any(axis=1)
        sample = sample[filled] if filled.any() else sample
        pairs = sample.shape[1] // 2
        centroids = sample.mean(axis=0).reshape(pairs, 1, 2) + sample.std(axis=0).reshape(pairs, 1, 2) * _GRID
        self._index = faiss.IndexPQFastScan(2 * pairs, pairs, 4, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(centroids.ravel(), self._index.pq.centroids)
        self._index.is_trained = True
        self._packer = self._index.get_CodePacker()
        self.rows = 0

    @property
    def ram_bytes(self) -> int:
        return int(self.rows * self._index.code_size)

    def extend(self, vectors: Packed) -> None:
        self._index.add(_in_pairs(vectors / PACKED_ONE))
        self.rows += len(vectors)

    def overwrite(self, row: int, vector: Packed) -> None:
        if row < self.rows:
            [code] = self._index.pq.compute_codes(_in_pairs(vector[None] / PACKED_ONE))
            blocks = faiss.rev_swig_ptr(self._index.codes.get(), self._index.codes.size())
            block, place = divmod(row, self._packer.nvec)
            self._packer.pack_1(code, place, blocks.reshape(-1, self._packer.block_size)[block, None])

    def nearest(self, query: Floats, allowed: Mask | None, count: int) -> Rows:
        parameters = None
        if allowed is not None:
            bitmap = np.packbits(allowed[: self.rows], bitorder="little")
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        rows: Rows = self._index.search(_in_pairs(query[None]), min(count, self.rows), params=parameters)[1][0]
        return rows[rows >= 0]


def _in_pairs(vectors: np.ndarray) -> Floats:
    """As float32, with a column of zeros if the dimension is odd."""
    even = np.pad(vectors, ((0, 0), (0, 1))) if vectors.shape[1] % 2 else vectors
    return even.astype(np.float32, copy=False)
