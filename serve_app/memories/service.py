"""The one memory service, onto which every API is a translation."""

import re

from serve_app.errors import NotFound
from serve_app.memories.coordinator import WriteCoordinator
from serve_app.memories.records import Hit, Reach, Scope, partition_of
from serve_app.memories.routing import ShardRouter
from serve_app.metadata.interface import Metadata
from serve_app.shard.messages import Add, Purge, Remove, Search
from serve_app.tenants.schemas import Caller

_MEMORY_ID = re.compile(r"mem_[0-9a-f]{32}")


class MemoryService:
    def __init__(self, router: ShardRouter, metadata: Metadata) -> None:
        self._router = router
        self._metadata = metadata
        self._coordinator = WriteCoordinator(router, metadata)

    async def add(self, caller: Caller, memories: list[Add]) -> list[str]:
        """Store all or none, and return their ids."""
        caller.require_writer()
        return await self._coordinator.write(list(memories))

    async def search(self, search: Search) -> list[Hit]:
        return await self._router.call(search.scope.partition, search, list[Hit])

    async def forget(self, caller: Caller, reach: Reach, memory_id: str) -> Scope:
        """Erase one memory, and return where it was."""
        caller.require_writer()
        scope = await self._metadata.locate(reach.tenant_id, memory_id) if _MEMORY_ID.fullmatch(memory_id) else None
        if scope is None or not reach.covers(scope):
            raise NotFound("There is no memory with that `memory_id`.")
        await self._coordinator.write([Remove(scope, memory_id)])
        return scope

    async def forget_user(self, caller: Caller, reach: Reach) -> int:
        """Erase all of the user that `reach` names, and return how many memories that was."""
        caller.require_writer()
        assert reach.user_id is not None
        return await self._router.call(partition_of(reach.tenant_id, reach.user_id), Purge(reach), int)

    async def require_ready(self) -> None:
        await self._router.require_all_partitions()
