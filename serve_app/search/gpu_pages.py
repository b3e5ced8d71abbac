"""The GPU memory of one bank. Only its last page ever moves, so a large bank grows without a copy of itself."""

from itertools import pairwise

import numpy as np
import torch

from serve_app.kit.arrays import PACKED_ONE, Floats, Packed, Rows, pack
from serve_app.search.gpu_matrix import Matrix, aligned, send

PAGE_ROWS = 2**20
RETURNED_ROWS = 2**16
"""An outgrown page this large goes back to the driver. Torch would keep it from other processes, and from faiss."""


class Pages:
    def __init__(self, dimension: int, device: torch.device, reserved: int) -> None:
        self.dimension = dimension
        self.device = device
        self.reserved = reserved
        self.capacity = 0
        self._pages = [torch.zeros((0, dimension), dtype=torch.float16, device=device)]
        self.matrix = Matrix(self._pages[:], 0)
        self.filled: list[torch.Tensor] = []
        """The matrix's parts without their padding."""

    def get(self, row: int) -> Packed:
        page, place = divmod(row, PAGE_ROWS)
        return pack(self._pages[page][place].cpu().numpy().astype(np.float32))

    def read(self, rows: Rows) -> Floats:
        """Safe in another thread, though a row that is being written may be old or new."""
        return self.matrix.take(rows).cpu().float().numpy()

    def write(self, rows: Rows, vectors: Packed) -> None:
        """The rows ascend. If memory runs out, it can be called again."""
        count = max(self.matrix.rows, int(rows[-1]) + 1)
        while self.capacity < count:
            self._grow(self.reserved if count <= self.reserved else count * 5 // 4)
        bounds = pairwise(rows.searchsorted(np.arange(len(self._pages) + 1) * PAGE_ROWS).tolist())
        for page, (start, stop) in zip(self._pages, bounds, strict=True):
            if start < stop:
                self._write_page(page, rows[start:stop] % PAGE_ROWS, vectors[start:stop])
        if count > self.matrix.rows:
            self._show(count)

    def _write_page(self, page: torch.Tensor, places: Rows, vectors: Packed) -> None:
        packed, first, last = send(vectors, self.device), int(places[0]), int(places[-1])
        if last - first == len(places) - 1:
            torch.div(packed, PACKED_ONE, out=page[first : last + 1])
        else:
            page.index_copy_(0, send(places, self.device), (packed / PACKED_ONE).half())

    def _grow(self, room: int) -> None:
        number, held = divmod(self.capacity, PAGE_ROWS)
        page = self._pages[0].new_zeros((min(aligned(room) - number * PAGE_ROWS, PAGE_ROWS), self.dimension))
        if held:
            page[:held] = self._pages[number]
        self._pages[number:] = [page]
        self.capacity += len(page) - held
        if held:
            # The views would keep the old page.
            self._show(self.matrix.rows)
        if held >= RETURNED_ROWS:
            torch.cuda.empty_cache()

    def _show(self, count: int) -> None:
        number, last = divmod(max(count - 1, 0), PAGE_ROWS)
        full, page = self._pages[:number], self._pages[number]
        self.filled = [*full, page[: last + 1]]
        self.matrix = Matrix([*full, page[: aligned(last + 1)]], count)
