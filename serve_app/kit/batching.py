"""Batching without waiting: a batch is whatever queued while the one before it ran."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from serve_app.kit.tasks import spawn

Lane = TypeVar("Lane", bound=Hashable)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Lane, Item, Result]):
    """Runs one batch at a time in each lane. `run` returns a result or an exception for each item."""

    def __init__(
        self, run: Callable[[Lane, list[Item]], Awaitable[Sequence[Result | Exception]]], max_items: int
    ) -> None:
        self._run = run
        self._max_items = max_items
        self._queues: dict[Lane, list[tuple[Item, asyncio.Future[Result]]]] = {}

    def submit(self, lane: Lane, item: Item) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        if lane not in self._queues:
            self._queues[lane] = []
            spawn(self._drain(lane))
        self._queues[lane].append((item, future))
        return future

    async def _drain(self, lane: Lane) -> None:
        queue = self._queues[lane]
        try:
            while queue:
                batch = queue[: self._max_items]
                del queue[: self._max_items]
                await self._settle(lane, batch)
                if queue:
                    await asyncio.sleep(0)
        finally:
            del self._queues[lane]

    async def _settle(self, lane: Lane, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._run(lane, [item for item, _ in batch])
        except Exception as error:
            results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if future.done():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
