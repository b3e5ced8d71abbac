"""A bank as a shard holds it: a cache of one version of its rows."""

import asyncio
from dataclasses import dataclass, field
from uuid import UUID

from serve_app.memories.records import Scope
from serve_app.search.index import SearchIndex
from serve_app.shard.envelope import Envelope

_EMPTY_BYTES = 4096


@dataclass(eq=False, slots=True)
class Bank:
    scope: Scope
    id: UUID
    epoch: int
    version: int
    envelope: Envelope
    index: SearchIndex
    outdated: set[str] = field(default_factory=set)
    """Memories whose stored vectors are another encoder's. Only their keywords are indexed."""
    index_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held to search or change the index, so that nobody sees half of a write."""
    users: int = 0
    discarded: bool = False
    counted_bytes: tuple[int, int] = (0, 0)

    def measure(self) -> tuple[int, int]:
        """Bytes of RAM and of GPU memory."""
        return _EMPTY_BYTES + self.index.ram_bytes, self.index.vectors.gpu_bytes
