"""Takes a request round many banks, a group at a time, without flushing the cache."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache
from serve_app.shard.messages import BankRef

Found = TypeVar("Found")

GROUP_BANKS = 512
GROUP_MEMORIES = 40_000
"""Few enough to hold beyond the cache's budget, and to scan between other queries."""
LONE_MEMORIES = 8_192
"""A larger bank is searched faster alone."""


async def tour(cache: BankCache, banks: list[BankRef], visit: Callable[[list[Bank]], Awaitable[Found]]) -> list[Found]:
    found = []
    for group in _groups(banks):
        warm = [cache.pin(ref.scope, ref.partition) for ref in group]
        cold = [ref.scope for ref, bank in zip(group, warm, strict=True) if bank is None]
        pinned = list(filter(None, warm))
        try:
            loads = await asyncio.gather(
                *(cache.acquire(scope, passing=True) for scope in cold), return_exceptions=True
            )
            pinned += [bank for bank in loads if isinstance(bank, Bank)]
            for failure in loads:
                if isinstance(failure, BaseException):
                    raise failure
            found.append(await visit(pinned))
        finally:
            for bank in pinned:
                cache.release(bank)
        await asyncio.sleep(0)
    return found


def _groups(banks: list[BankRef]) -> Iterator[list[BankRef]]:
    group: list[BankRef] = []
    memories = 0
    for ref in banks:
        if ref.size > LONE_MEMORIES:
            yield [ref]
            continue
        group.append(ref)
        memories += ref.size
        if len(group) == GROUP_BANKS or memories >= GROUP_MEMORIES:
            yield group
            group, memories = [], 0
    if group:
        yield group
