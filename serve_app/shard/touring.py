"""Takes a request round many banks, a group at a time, without flushing the cache."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from serve_app.kit.pacing import paced
from serve_app.messages.banks import BankRef
from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache

Found = TypeVar("Found")

GROUP_MEMORIES = 131_072
"""Few enough to scan between other queries."""
BUDGET_BYTES_PER_GROUPED_MEMORY = 16_384
"""So a group of short memories, held beyond the cache's budget, passes it by about a seventh."""
LEAST_MEMORIES_COUNTED = 64
LONE_MEMORIES = 8_192
"""A larger bank is searched faster alone."""


async def tour(
    cache: BankCache, groups: list[list[BankRef]], visit: Callable[[list[Bank]], Awaitable[Found]]
) -> list[Found]:
    found = []
    async for group in paced(groups):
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
            cache.release(*pinned)
    return found


def groups_of(banks: list[BankRef], cache: BankCache) -> list[list[BankRef]]:
    most = min(GROUP_MEMORIES, cache.budget_ram_bytes // BUDGET_BYTES_PER_GROUPED_MEMORY)
    groups: list[list[BankRef]] = []
    room = 0
    for ref in banks:
        if ref.size <= LONE_MEMORIES:
            if room <= 0:
                groups.append([])
                room = most
            groups[-1].append(ref)
            room -= max(ref.size, LEAST_MEMORIES_COUNTED)
    return groups + [[ref] for ref in banks if ref.size > LONE_MEMORIES]
