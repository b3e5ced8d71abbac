"""Long loops share the event loop in short slices.

A thread would not do: it holds the GIL for 5 ms at a time, and a query needs the GIL many times.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")
SLICE_S = 0.0005


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    slice_end = perf_counter() + SLICE_S
    for item in items:
        if perf_counter() > slice_end:
            await asyncio.sleep(0)
            slice_end = perf_counter() + SLICE_S
        yield item
