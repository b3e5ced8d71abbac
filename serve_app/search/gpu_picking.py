"""Picks a large bank's nearest rows on the device, so that only a shortlist comes back.

The shortlist is picked with no mask. If it holds enough allowed rows, they are the nearest allowed ones, so gaps and
broad filters send nothing. A narrow filter sends its rows, and any other a bit for each row.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from serve_app.errors import Unavailable
from serve_app.kit.arrays import Mask, Packed, Rows
from serve_app.search.gpu_matrix import BLOCK_ROWS, Matrix, aligned, send
from serve_app.search.picking import EXCLUDED, greatest

T = TypeVar("T")
PICKED_ROWS = 256
NARROW_ROWS = 2**14


def making_room(evict: Callable[[], bool], work: Callable[[], T]) -> T:
    """The budget cannot know of scratch memory, fragments or other processes."""
    while True:
        try:
            return work()
        except torch.OutOfMemoryError:
            pass
        if not evict():
            raise Unavailable("The GPU has no memory left for these memories; try again shortly.")


def pick(scores: torch.Tensor, count: int) -> torch.Tensor:
    """For each query, what `picked` reads. The greatest scores all lie in the blocks with the greatest maxima."""
    blocks = scores.unflatten(1, (-1, BLOCK_ROWS))
    best = blocks.amax(2).topk(min(count, blocks.shape[1]), sorted=False).indices
    contenders = blocks.gather(1, best.unsqueeze(2).expand(-1, -1, BLOCK_ROWS)).flatten(1)
    values, places = contenders.topk(min(count, contenders.shape[1]), sorted=False)
    return torch.stack([best.gather(1, places // BLOCK_ROWS), places, values.long()], 1)


def picked(picks: Rows) -> tuple[Rows, Packed]:
    """One query's rows, ascending, and their cosines."""
    blocks, places, values = picks[:, picks[2] != EXCLUDED]
    rows = blocks * BLOCK_ROWS + places % BLOCK_ROWS
    order = rows.argsort()
    return rows[order], values[order].astype(np.int16)


class Shortlisted(NamedTuple):
    rows: Rows
    cosines: Packed
    """No other row is nearer than any of these."""
    matrix: Matrix
    query: torch.Tensor
    scores: torch.Tensor | None
    """Of all the rows, if they were worked out and there was room to keep them."""
    evict: Callable[[], bool]
    least_allowed: int = 0
    """With fewer of the shortlist allowed, it is not used."""

    def nearest(self, allowed: Mask | None, count: int) -> Rows:
        rows, cosines = self.rows, self.cosines
        if allowed is not None:
            kept = allowed[rows]
            rows, cosines = rows[kept], cosines[kept]
        if len(rows) < max(count, self.least_allowed):
            if allowed is None or np.count_nonzero(allowed) > NARROW_ROWS:
                return making_room(self.evict, lambda: self._nearest_of_all(allowed, count))
            rows = allowed.nonzero()[0]
            cosines = self.of(rows)
        return rows.take(greatest(cosines, count))

    def of(self, rows: Rows) -> Packed:
        return making_room(self.evict, lambda: self._of(rows))

    def _of(self, rows: Rows) -> Packed:
        if self.scores is not None:
            return self.scores.index_select(0, send(rows, self.scores.device)).cpu().numpy().astype(np.int16)
        ascending, places = np.unique(rows, return_inverse=True)
        return (self.matrix.take(ascending) @ self.query).cpu().numpy().astype(np.int16).take(places)

    def _nearest_of_all(self, allowed: Mask | None, count: int) -> Rows:
        scores = self.matrix.scores_in_blocks(self.query[None])[0] if self.scores is None else self.scores
        if allowed is not None:
            octets = np.zeros(aligned(len(allowed)) // 8, np.uint8)
            octets[: -(-len(allowed) // 8)] = np.packbits(allowed)
            bits = send(octets, scores.device).unsqueeze(1) & _bit_values(scores.device)
            scores = scores.masked_fill(bits.flatten() == 0, EXCLUDED)
        return picked(pick(scores[None], count).cpu().numpy()[0])[0]


@cache
def _bit_values(device: torch.device) -> torch.Tensor:
    return send(np.packbits(np.eye(8, dtype=np.bool_)), device)
