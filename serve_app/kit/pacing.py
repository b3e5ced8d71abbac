"""Long loops share the event loop in short slices.

A thread would not do: it holds the GIL for 5 ms at a time, and a query needs the GIL many times.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import lru_cache
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
Result = TypeVar("Result")
SLICE_S = 0.0005
TURNS_GIVEN = 6
"""About the turns of the event loop that a short request needs between its waits."""


async def give_way() -> None:
    """Let the requests that have begun run on, so that they wait for one slice and not for one at every step."""
    for _ in range(TURNS_GIVEN):
        await asyncio.sleep(0)


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    slice_end = perf_counter() + SLICE_S
    for item in items:
        if perf_counter() > slice_end:
            # However many long loops there are, one slice runs at a time.
            async with _queue_of(asyncio.get_running_loop()):
                await give_way()
            slice_end = perf_counter() + SLICE_S
        yield item


def in_slices(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


async def mapped(function: Callable[[T], Result], items: list[T]) -> list[Result]:
    """For a function of a few microseconds, which pacing each call would make slower by a good part."""
    results: list[Result] = []
    async for some in paced(in_slices(items, 16)):
        results += map(function, some)
    return results


@lru_cache(maxsize=4)
def _queue_of(_: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()
