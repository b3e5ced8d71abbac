"""A bank's vectors in GPU memory: fp16, searched exactly, a batch of queries in one product.

All the cosines come back to the host, at two bytes a row. Selecting there takes less time than launching the
kernels that would do it on the device, and no filter's mask has to be sent.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self, TypeVar

import numpy as np
import torch

from serve_app.errors import Unavailable
from serve_app.kit.arrays import PACKED_ONE, Floats, Packed, pack
from serve_app.search.vector_store import AllCosines, Scan

T = TypeVar("T")
ALIGNED_ROWS = 64
UPLOAD_ROWS = 512
_QUERY_SCALE = 32736
"""Just under `PACKED_ONE`, so that no rounding in fp16 overflows 16 bits."""


class GpuVectors:
    def __init__(
        self, dimension: int, device: torch.device, rows: int = 0, evict: Callable[[], bool] = lambda: False
    ) -> None:
        """It takes room for `rows` at once. `evict` frees other banks' memory, and says whether there was any."""
        self.dimension = dimension
        self._reserved = rows
        self._evict = evict
        self._device = device
        self._matrix = torch.zeros((0, dimension), dtype=torch.float16, device=device)
        self._filled = self._aligned = self._matrix
        self._count = self._capacity = 0
        # Rows travel to the device together: before a search, or when enough have gathered.
        self._waiting: dict[int, Packed] = {}

    @property
    def ram_bytes(self) -> int:
        return len(self._waiting) * self.dimension * 2

    @property
    def gpu_bytes(self) -> int:
        return max(self._capacity, self._count, self._reserved) * self.dimension * 2

    def get(self, row: int) -> Packed:
        return self._waiting[row] if row in self._waiting else pack(self._matrix[row].cpu().numpy().astype(np.float32))

    def put(self, rows: list[int], vectors: Packed) -> None:
        self._waiting.update(zip(rows, vectors, strict=True))
        self._count = max(self._count, rows[-1] + 1)
        if len(self._waiting) >= UPLOAD_ROWS:
            self._making_room(self._upload)

    def needs_tidying(self) -> bool:
        return bool(self._waiting)

    async def tidy(self) -> None:
        self._making_room(self._upload)

    def scan(self, queries: list[Floats], others: Sequence[Self] = ()) -> Scan:
        return self._making_room(lambda: self._scan(queries, others))

    def _making_room(self, work: Callable[[], T]) -> T:
        """The budget cannot know of scratch memory, fragments or other processes."""
        while True:
            with suppress(torch.OutOfMemoryError):
                return work()
            if not self._evict():
                raise Unavailable("The GPU has no memory left for these memories; try again shortly.")

    def _upload(self) -> None:
        if self._count > self._capacity:
            room = self._reserved if self._count <= self._reserved else self._count * 5 // 4
            larger = self._matrix.new_zeros((_aligned(room), self.dimension))
            larger[: self._capacity] = self._matrix
            self._matrix, self._capacity = larger, len(larger)
        rows = sorted(self._waiting)
        unit = np.array([self._waiting[row] for row in rows], np.float32) / PACKED_ONE
        vectors = torch.from_numpy(unit.astype(np.float16))
        if rows[-1] - rows[0] == len(rows) - 1:
            self._matrix[rows[0] : rows[-1] + 1].copy_(vectors)
        else:
            self._matrix[torch.tensor(rows, device=self._device)] = vectors.to(self._device)
        self._filled, self._aligned = self._matrix[: self._count], self._matrix[: _aligned(self._count)]
        self._waiting.clear()

    def _scan(self, queries: list[Floats], others: Sequence[Self]) -> Scan:
        stores = [self, *others]
        for store in stores:
            if store._waiting:
                store._upload()
        matrix = torch.cat([store._filled for store in stores]) if others else self._aligned
        count, on_gpu = sum([store._count for store in stores]), self._device.type == "cuda"
        scaled = torch.from_numpy((np.array(queries) * _QUERY_SCALE).astype(np.float16))
        scores = torch.nn.functional.linear(scaled.to(self._device, non_blocking=True), matrix)
        fetched = torch.empty(scores.shape, dtype=torch.int16, pin_memory=on_gpu).copy_(scores, non_blocking=True)

        async def finish() -> list[AllCosines]:
            if on_gpu:
                torch.accelerator.synchronize()
            return [AllCosines(row[:count]) for row in fetched.numpy()]

        return finish


def _aligned(rows: int) -> int:
    return -(-rows // ALIGNED_ROWS) * ALIGNED_ROWS
