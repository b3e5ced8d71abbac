"""The request that the running task works for. Log lines name it, and the stages of its work are timed for its tenant.

This is for reports alone: whose data a task may touch is always an argument.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Literal, TypeVar

T = TypeVar("T")
Stage = Literal["link", "shard", "load", "encode", "search", "commit"]
BOUNDS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0)


class Timings:
    """A histogram for one event loop. prometheus-client's own takes several locks for each value."""

    __slots__ = ("counts", "total_s", "under_way")

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS_S) + 1)
        self.total_s = 0.0
        self.under_way = 0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS_S, seconds)] += 1
        self.total_s += seconds


@dataclass(slots=True)
class Origin:
    request_id: str
    tenant: str = ""
    stages: defaultdict[Stage, Timings] | None = None


current_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


async def timed(stage: Stage, work: Awaitable[T]) -> T:
    """As the request feels it, with any wait in a queue."""
    origin = current_origin.get()
    if origin is None or origin.stages is None:
        return await work
    timings, started_at = origin.stages[stage], perf_counter()
    timings.under_way += 1
    try:
        return await work
    finally:
        timings.under_way -= 1
        timings.add(perf_counter() - started_at)


def for_this_request(work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    """A spawned task has no origin, since most serve many requests. This is for one that does not."""
    origin = current_origin.get()

    async def run() -> T:
        current_origin.set(origin)
        return await work

    return run()
