"""For the server's own calls of a model, which have no client to send them again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from serve_app.errors import ProviderBusy

Result = TypeVar("Result")
PAUSES_S = (0.5, 2.0, 8.0)


async def with_retries(attempt: Callable[[], Awaitable[Result]]) -> Result:
    for pause_s in PAUSES_S:
        try:
            return await attempt()
        except ProviderBusy:
            await asyncio.sleep(pause_s)
    return await attempt()
