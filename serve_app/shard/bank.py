"""A bank as a shard holds it: a cache of one version of its rows."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from uuid import UUID

from serve_app.records.envelope import Envelope
from serve_app.records.memory import Scope
from serve_app.search.index import SearchIndex

_EMPTY_BYTES = 4096


@dataclass(eq=False, slots=True)
class Bank:
    scope: Scope
    partition: int
    id: UUID
    epoch: int
    version: int
    envelope: Envelope
    index: SearchIndex
    outdated: set[str] = field(default_factory=set)
    """Memories whose stored vectors are another encoder's, and so are not used, or lack their words' bits."""
    index_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held to search or change the index, so that nobody sees half of a write."""
    users: int = 0
    discarded: bool = False
    passing: bool = False
    """Loaded for one request over many banks, with no room for it in the budget. It leaves when it is idle."""
    counted_version: int = -1
    counted_bytes: tuple[int, int] = (0, 0)

    def measure(self) -> tuple[int, int]:
        """Bytes of RAM and of GPU memory."""
        return _EMPTY_BYTES + self.index.ram_bytes, self.index.vectors.gpu_bytes


@asynccontextmanager
async def reading(banks: list[Bank]) -> AsyncIterator[None]:
    """Hold several indexes still. The locks are taken in one order, so that two readers cannot deadlock."""
    held = []
    try:
        for bank in sorted(banks, key=id):
            await bank.index_lock.acquire()
            held.append(bank)
        yield
    finally:
        for bank in held:
            bank.index_lock.release()
