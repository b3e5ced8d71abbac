"""A bank's vectors in GPU memory: fp16, searched exactly, a batch of queries in one product."""

import numpy as np
import torch

from serve_app.kit.arrays import PACKED_ONE, Floats, Packed, Rows, largest, pack
from serve_app.search.vector_store import Probe

BLOCK_ROWS = 32
HOST_SELECT_ROWS = 8192
"""Up to here it is quicker to fetch all the scores than to launch the kernels that select among them."""
MAX_SCORES_AT_ONCE = 2**26
UPLOAD_ROWS = 512


class GpuVectors:
    def __init__(self, dimension: int, device: torch.device) -> None:
        self.dimension = dimension
        self._device = device
        self._matrix = torch.zeros((0, dimension), dtype=torch.float16, device=device)
        self._count = 0
        # Rows travel to the device together: before a search, or when enough have gathered.
        self._waiting: dict[int, Packed] = {}

    @property
    def ram_bytes(self) -> int:
        return len(self._waiting) * self.dimension * 2

    @property
    def gpu_bytes(self) -> int:
        return max(len(self._matrix), self._count) * self.dimension * 2

    def get(self, row: int) -> Packed:
        return self._waiting[row] if row in self._waiting else pack(self._matrix[row].float().cpu().numpy())

    def put(self, row: int, vector: Packed) -> None:
        self._waiting[row] = vector
        self._count = max(self._count, row + 1)
        if len(self._waiting) >= UPLOAD_ROWS:
            self.tidy()

    def needs_tidying(self) -> bool:
        return bool(self._waiting)

    def tidy(self) -> None:
        if self._count > len(self._matrix):
            larger = self._matrix.new_zeros((_whole_blocks(self._count * 5 // 4), self.dimension))
            larger[: len(self._matrix)] = self._matrix
            self._matrix = larger
        vectors = self._upload(np.stack(list(self._waiting.values())))
        self._matrix[self._upload(np.fromiter(self._waiting, np.int64))] = (vectors / PACKED_ONE).half()
        self._waiting.clear()

    def nearest(self, probes: list[Probe], depth: int) -> list[tuple[Rows, Floats]]:
        if self._waiting:
            self.tidy()
        step = max(1, MAX_SCORES_AT_ONCE // self._count)
        batches = [probes[start : start + step] for start in range(0, len(probes), step)]
        return [found for batch in batches for found in self._search(batch, depth)]

    def _search(self, probes: list[Probe], depth: int) -> list[tuple[Rows, Floats]]:
        queries = self._upload(np.array([probe.vector for probe in probes], np.float16))
        scores = queries @ self._matrix[: _whole_blocks(self._count)].T
        if self._count <= max(HOST_SELECT_ROWS, depth * BLOCK_ROWS):
            fetched = scores.float().cpu().numpy()[:, : self._count]
            return [_select_on_host(probe, row, depth) for probe, row in zip(probes, fetched, strict=True)]
        return self._select_on_device(probes, scores, depth)

    def _select_on_device(self, probes: list[Probe], scores: torch.Tensor, depth: int) -> list[tuple[Rows, Floats]]:
        scores[:, self._count :].fill_(-torch.inf)
        also = np.zeros((len(probes), max(len(probe.also) for probe in probes)), np.int64)
        for number, probe in enumerate(probes):
            also[number, : len(probe.also)] = probe.also
            if probe.allowed is not None:
                scores[number, : self._count].masked_fill_(self._upload(~probe.allowed), -torch.inf)

        # The best rows all lie in the blocks with the best maxima, so two small selections are exact.
        blocks = scores.view(len(probes), -1, BLOCK_ROWS)
        best_blocks = blocks.amax(dim=2).topk(depth, sorted=False).indices
        within = blocks.gather(1, best_blocks.unsqueeze(2).expand(-1, -1, BLOCK_ROWS)).flatten(1)
        places = within.topk(depth, sorted=False).indices
        best = best_blocks.gather(1, places // BLOCK_ROWS) * BLOCK_ROWS + places % BLOCK_ROWS
        chosen = torch.cat([best, self._upload(also)], dim=1)
        all_cosines, all_rows = scores.gather(1, chosen).float().cpu().numpy(), chosen.cpu().numpy()

        found = []
        for probe, rows, cosines in zip(probes, all_rows, all_cosines, strict=True):
            kept = np.isfinite(cosines[: depth + len(probe.also)]).nonzero()[0]
            found.append((rows[kept], cosines[kept]))
        return found

    def _upload(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)


def _whole_blocks(rows: int) -> int:
    return -(-rows // BLOCK_ROWS) * BLOCK_ROWS


def _select_on_host(probe: Probe, cosines: Floats, depth: int) -> tuple[Rows, Floats]:
    allowed = np.arange(len(cosines)) if probe.allowed is None else probe.allowed.nonzero()[0]
    rows = np.concatenate([allowed[largest(cosines[allowed], depth)], probe.also])
    return rows, cosines[rows]
