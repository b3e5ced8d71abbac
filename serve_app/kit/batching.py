"""Batching without waiting: a batch is whatever queued while the one before it ran."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from serve_app.kit.pacing import give_way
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
        self._lanes: dict[Lane, dict[Hashable, deque[tuple[Item, asyncio.Future[Result]]]]] = {}

    def submit(self, lane: Lane, item: Item, owner: Hashable = None) -> asyncio.Future[Result]:
        """Owners take turns, however much one has queued."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        if lane not in self._lanes:
            self._lanes[lane] = defaultdict(deque)
            spawn(self._drain(lane))
        self._lanes[lane][owner].append((item, future))
        return future

    async def _drain(self, lane: Lane) -> None:
        queues, owner = self._lanes[lane], None
        try:
            while queues:
                batch: list[tuple[Item, asyncio.Future[Result]]] = []
                while queues and len(batch) < self._max_items:
                    # The last one served goes to the back only now, behind any that came during its batch.
                    if owner in queues:
                        queues[owner] = queues.pop(owner)
                    owner = next(iter(queues))
                    batch.append(queues[owner].popleft())
                    if not queues[owner]:
                        del queues[owner]
                await self._settle(lane, batch)
                if queues:
                    await give_way()
        finally:
            del self._lanes[lane]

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
