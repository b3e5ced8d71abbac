"""A bank's vectors in GPU memory: fp16, with a batch of queries searched in one product."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
import torch

from serve_app.kit.arrays import Floats, Packed
from serve_app.search.gpu_matrix import Matrix, fetch
from serve_app.search.gpu_pages import Pages
from serve_app.search.gpu_picking import PICKED_ROWS, Shortlisted, making_room, pick, picked
from serve_app.search.vector_store import AllCosines, Scan

if TYPE_CHECKING:
    from serve_app.search.gpu_approximation import Approximation

UPLOAD_ROWS = 512
HOST_PICKING_ROWS = 2**18
"""Up to this many, copying every cosine back and picking on the host takes less time than launching kernels to."""
MAX_SCORES = 2**25
"""On the device at once, unless one query has more."""


class GpuVectors:
    def __init__(
        self,
        dimension: int,
        device: torch.device,
        rows: int = 0,
        evict: Callable[[], bool] = lambda: False,
        approximate_rows: int | None = None,
    ) -> None:
        """With room for `rows`. `evict` frees other banks' memory, and says whether there was any.

        Search is exact, unless the bank has at least `approximate_rows`.
        """
        self.dimension = dimension
        self.approximation: Approximation | None = None
        self._approximate_rows = approximate_rows
        self._evict = evict
        self._pages = Pages(dimension, device, rows)
        self._count = 0
        # Rows travel to the device together: before a search, or when enough have gathered.
        self._waiting: dict[int, Packed] = {}

    @property
    def ram_bytes(self) -> int:
        return len(self._waiting) * self.dimension * 2

    @property
    def gpu_bytes(self) -> int:
        rows = max(self._pages.capacity, self._pages.reserved, self._count)
        return rows * self.dimension * 2 + (self.approximation.gpu_bytes if self.approximation else 0)

    def get(self, row: int) -> Packed:
        return self._waiting[row] if row in self._waiting else self._pages.get(row)

    def put(self, rows: list[int], vectors: Packed) -> None:
        self._waiting.update(zip(rows, vectors, strict=True))
        self._count = max(self._count, rows[-1] + 1)
        if len(self._waiting) >= UPLOAD_ROWS:
            making_room(self._evict, self._upload)

    def needs_tidying(self) -> bool:
        return bool(self._waiting) or self._needs_approximating()

    async def tidy(self) -> None:
        making_room(self._evict, self._upload)
        if self._needs_approximating():
            # Imported here, so that exact search needs no faiss.
            from serve_app.search.gpu_approximation import Approximation

            self.approximation = Approximation(self._pages)

    def scan(self, queries: list[Floats], others: Sequence[Self] = ()) -> Scan:
        return making_room(self._evict, lambda: self._scan(queries, others))

    def _needs_approximating(self) -> bool:
        if self.approximation:
            return self.approximation.is_outworn(self._count)
        return self._approximate_rows is not None and self._count >= self._approximate_rows

    def _upload(self) -> None:
        if self._waiting:
            ascending = sorted(self._waiting)
            rows = np.array(ascending, np.int64)
            self._pages.write(rows, np.array([self._waiting[row] for row in ascending], np.int16))
            self._waiting.clear()
            if self.approximation:
                self.approximation.note_changes(rows)

    def _scan(self, queries: list[Floats], others: Sequence[Self]) -> Scan:
        stores = [self, *others]
        for store in stores:
            store._upload()
        matrix = self._pages.matrix
        if others:
            parts = [part for store in stores for part in store._pages.filled]
            matrix = Matrix(parts or matrix.parts, sum([store._count for store in stores]))
        elif self.approximation and (scan := self.approximation.scan(matrix, queries, self._evict)):
            return scan
        if matrix.rows <= HOST_PICKING_ROWS:
            return _scan_for_host(matrix, queries)
        return _scan_for_shortlists(matrix, queries, self._evict)


def _scan_for_host(matrix: Matrix, queries: list[Floats]) -> Scan:
    arrival = fetch(matrix.scores(matrix.scaled(queries)).short())

    async def finish() -> list[AllCosines]:
        return [AllCosines(cosines[: matrix.rows]) for cosines in await arrival()]

    return finish


def _scan_for_shortlists(matrix: Matrix, queries: list[Floats], evict: Callable[[], bool]) -> Scan:
    scaled, at_once = matrix.scaled(queries), max(1, MAX_SCORES // matrix.rows)
    if len(queries) <= at_once:
        scores = matrix.scores_in_blocks(scaled)
        arrival = fetch(pick(scores, PICKED_ROWS))
    else:
        scores = None
        arrival = fetch(torch.cat([pick(matrix.scores_in_blocks(some), PICKED_ROWS) for some in scaled.split(at_once)]))

    async def finish() -> list[Shortlisted]:
        return [
            Shortlisted(*picked(picks), matrix, scaled[place], None if scores is None else scores[place], evict)
            for place, picks in enumerate(await arrival())
        ]

    return finish
