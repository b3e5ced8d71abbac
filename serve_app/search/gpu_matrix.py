"""Vectors on the device, in parts that are multiplied where they lie."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats, Rows
from serve_app.search.picking import EXCLUDED

BLOCK_ROWS = 64
JOINED_ROWS = 2**16
"""Small parts are copied together up to this size, which is quicker than a launch for each."""
QUERY_SCALE = 32736
"""Just under `PACKED_ONE`, so that no rounding in fp16 overflows 16 bits."""


class Matrix(NamedTuple):
    parts: list[torch.Tensor]
    """The last may run on past the rows, to a size that the tensor cores like."""
    rows: int

    def scaled(self, queries: list[Floats]) -> torch.Tensor:
        """On the device, so that their products are packed cosines."""
        return send((np.array(queries) * QUERY_SCALE).astype(np.float16), self.parts[0].device)

    def scores(self, queries: torch.Tensor) -> torch.Tensor:
        """For each query. What lies past the rows means nothing."""
        return _joined(self._products(queries), 1)

    def scores_in_blocks(self, queries: torch.Tensor) -> torch.Tensor:
        """For each query, in whole blocks. What lies past the rows is excluded."""
        products = self._products(queries)
        if spare := aligned(self.rows) - sum([product.shape[1] for product in products]):
            products.append(queries.new_empty((len(queries), spare)))
        scores = _joined(products, 1)
        scores[:, self.rows :].fill_(EXCLUDED)
        return scores

    def take(self, rows: Rows) -> torch.Tensor:
        """The rows ascend."""
        starts = np.array(self._starts())
        owners = starts.searchsorted(rows, "right") - 1
        places = send(rows - starts[owners], self.parts[0].device)
        bounds = pairwise(rows.searchsorted(starts).tolist())
        taken = [part.index_select(0, places[a:b]) for part, (a, b) in zip(self.parts, bounds, strict=True) if a < b]
        return _joined(taken or [self.parts[0][:0]], 0)

    def between(self, start: int, stop: int) -> list[torch.Tensor]:
        return [
            part[max(start - first, 0) : stop - first]
            for part, (first, end) in zip(self.parts, pairwise(self._starts()), strict=True)
            if max(start, first) < min(stop, end)
        ]

    def _starts(self) -> list[int]:
        return list(accumulate([part.shape[0] for part in self.parts], initial=0))

    def _products(self, queries: torch.Tensor) -> list[torch.Tensor]:
        return [torch.nn.functional.linear(queries, _joined(run, 0)) for run in self._runs()]

    def _runs(self) -> Iterator[list[torch.Tensor]]:
        run: list[torch.Tensor] = []
        rows = 0
        for part in self.parts:
            if run and rows + part.shape[0] > JOINED_ROWS:
                yield run
                run, rows = [], 0
            run.append(part)
            rows += part.shape[0]
        yield run


def aligned(rows: int) -> int:
    return -(-rows // BLOCK_ROWS) * BLOCK_ROWS


def send(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """A blocking copy would wait for all the work before it. CUDA has read the array by the time this returns."""
    return torch.from_numpy(array).to(device, non_blocking=True)


def fetch(tensor: torch.Tensor) -> Callable[[], Awaitable[NDArray[Any]]]:
    """Start a copy to the host. The event loop runs on while it is awaited."""
    # Torch pins the target of such a copy.
    copy = tensor.to("cpu", non_blocking=True)
    done = torch.cuda.current_stream(tensor.device).record_event() if tensor.is_cuda else None

    async def arrival() -> NDArray[Any]:
        while done is not None and not done.query():
            await asyncio.sleep(0)
        return copy.numpy()

    return arrival


def _joined(tensors: list[torch.Tensor], axis: int) -> torch.Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors, axis)
