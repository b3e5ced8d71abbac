"""The cells of a very large bank's sketch, and which of them a search must scan."""

import math

import faiss
import numpy as np

from serve_app.kit.arrays import Floats, Mask, Rows

CLUSTERED_ROWS = 200_000
SAMPLE_ROWS_PER_CELL = 32
SCANNED_PER_ROOT = 280
"""Times the square root of the rows: 63% of 200,000, and 28% of a million."""
LEAST_SCANNED = 40_000
"""Of the allowed rows. Under a filter the best are further off, and so in more cells."""
CROWDING = 2
"""A cell is crowded if allowed rows are this much commoner there than in the bank."""

_CLUSTERING_ROUNDS, _COUNTED_ROWS = 4, 32_768
_OFFSET_BITS = 32
_ONLY_CELL = np.zeros(1, np.int64)


def cells_for(rows: int) -> int:
    return math.isqrt(rows) if rows >= CLUSTERED_ROWS else 1


def cell_and_offset(place: int) -> tuple[int, int]:
    """Of a place, as faiss gives it."""
    return divmod(place, 1 << _OFFSET_BITS)


class Cells:
    def __init__(self, sample: Floats, count: int) -> None:
        means = faiss.Kmeans(
            sample.shape[1],
            min(count, len(sample)),
            niter=_CLUSTERING_ROUNDS,
            spherical=True,
            min_points_per_centroid=1,
        )
        means.train(sample)
        self.centres: Floats = means.centroids

    def count(self, places: Rows) -> None:
        """Note where the rows are, from a sample of their places."""
        self._rows, self._step = len(places), len(places) // _COUNTED_ROWS | 1
        self._sampled = places[:: self._step] >> _OFFSET_BITS
        self._sizes = np.bincount(self._sampled, minlength=len(self.centres))

    def to_scan(self, query: Floats, allowed: Mask | None) -> Rows:
        """The nearest, until they hold a share of the allowed rows."""
        if len(self.centres) == 1:
            return _ONLY_CELL
        order, held = np.argsort(self.centres @ -query), self._sizes
        if allowed is not None:
            held = np.bincount(self._sampled, allowed[: self._rows : self._step], len(order))
            is_crowded = held * len(self._sampled) > CROWDING * self._sizes * held.sum()
            if held[is_crowded].sum() > held.sum() / 2:
                # The filter goes by topic, so the nearest cells may say little about where the best allowed rows are.
                return order
        wanted = max(held.sum() * SCANNED_PER_ROOT / math.sqrt(self._rows), LEAST_SCANNED / self._step)
        return order[: held[order].cumsum().searchsorted(wanted) + 1]
