"""Gets round a replica that has died or hangs, for calls that change nothing."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from serve_app.errors import Unavailable

T = TypeVar("T")
MAX_ATTEMPTS = 4


async def hedged(call: Callable[[], Coroutine[Any, Any, T]], patience_s: float) -> T:
    """Calls again whenever one is `Unavailable` or `patience_s` passes, and returns the first answer."""
    attempts: list[asyncio.Task[T]] = []
    waiting: set[asyncio.Task[T]] = set()
    try:
        while True:
            if len(attempts) < MAX_ATTEMPTS:
                attempts.append(asyncio.create_task(call()))
                waiting.add(attempts[-1])
            if not waiting:
                return attempts[-1].result()
            done, waiting = await asyncio.wait(waiting, timeout=patience_s, return_when=asyncio.FIRST_COMPLETED)
            for attempt in done:
                if not isinstance(attempt.exception(), Unavailable):
                    return attempt.result()
    finally:
        for attempt in attempts:
            attempt.cancel()
