"""Work that a process does again and again for as long as it lives."""

import asyncio
from collections.abc import Awaitable, Callable

from serve_app.kit.faults import reportable


async def repeat(chore: Callable[[], Awaitable[object]], pause_s: float) -> None:
    """Each round must make up for any that failed before it. Nothing would restart a chore that a fault had ended."""
    while True:
        try:
            await chore()
        except Exception as error:
            reportable(error)
        await asyncio.sleep(pause_s)
