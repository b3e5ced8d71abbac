"""Frees a large index in slices. All at once, a million memories would hold up every request for about a second."""

import asyncio
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from serve_app.kit.pacing import paced
from serve_app.kit.tasks import spawn
from serve_app.search.index import SearchIndex

ITEMS_AT_ONCE = 512


def free_in_slices(index: SearchIndex) -> None:
    """Only once nothing refers to it, so that whoever is still reading it sees it whole."""
    if len(index) > ITEMS_AT_ONCE:
        parts = index, index.fields, index.keywords, index.threads
        contents = [value for part in parts for value in vars(part).values() if isinstance(value, list | dict)]
        weakref.finalize(index, _begin, asyncio.get_running_loop(), contents)


def _begin(loop: asyncio.AbstractEventLoop, contents: list[Any]) -> None:
    # The last reference may go in any thread, or after the loop has closed.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(lambda: spawn(_free(contents)))


async def _free(contents: list[Any]) -> None:
    async for _ in paced(step for each in contents for step in _emptying(each)):
        pass


def _emptying(items: list[Any] | dict[Any, Any]) -> Iterator[None]:
    while items:
        if isinstance(items, list):
            del items[-ITEMS_AT_ONCE:]
        else:
            for value in [items.popitem()[1] for _ in range(min(len(items), ITEMS_AT_ONCE))]:
                if isinstance(value, (list, dict)) and len(value) > ITEMS_AT_ONCE:
                    yield from _emptying(value)
        yield None
