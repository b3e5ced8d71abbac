"""Tasks that outlive whoever started them."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Iterator
from contextvars import Context
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from serve_app.kit.faults import reportable

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

# The event loop holds tasks only weakly.
_running: set[asyncio.Task[Any]] = set()


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    # In a context of its own, or Serve would cancel its calls along with the request that started it.
    task = asyncio.create_task(work, context=Context())
    _running.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled() and (error := task.exception()):
        reportable(error)


class SingleFlight(Generic[K, T]):
    """At most one task per key: later callers share the one that is running."""

    def __init__(self) -> None:
        self._tasks: dict[K, asyncio.Task[T]] = {}

    def __len__(self) -> int:
        return len(self._tasks)

    def __iter__(self) -> Iterator[K]:
        return iter(self._tasks)

    def __contains__(self, key: K) -> bool:
        return key in self._tasks

    def start(self, key: K, work: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T]:
        async def run() -> T:
            try:
                return await work()
            finally:
                del self._tasks[key]

        if key not in self._tasks:
            self._tasks[key] = spawn(run())
        return self._tasks[key]

    async def join(self, key: K, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        return await asyncio.shield(self.start(key, work))

    def cancel_all(self) -> None:
        for task in self._tasks.values():
            task.cancel()


class Turns(Generic[K]):
    """A semaphore for each key, which lasts while it is in use."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._semaphores: WeakValueDictionary[K, asyncio.Semaphore] = WeakValueDictionary()

    def of(self, key: K) -> asyncio.Semaphore:
        return self._semaphores.get(key) or self._semaphores.setdefault(key, asyncio.Semaphore(self._at_once))
