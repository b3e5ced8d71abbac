"""What users do to blocks, where that takes more than one transaction: the gateway, memories or the monitor."""

from contextlib import suppress
from typing import Any

from serve_app.blocks import archiving, lifecycle
from serve_app.blocks.config import NAME, BlockConfig, default_config, merged
from serve_app.blocks.monitor import Monitor
from serve_app.blocks.records import Block
from serve_app.errors import InvalidRequest, NoCredentials
from serve_app.http.values import checked_text
from serve_app.memories.selection import Selection
from serve_app.providers import PROVIDERS
from serve_app.records.callers import Caller
from serve_app.services import Services


class BlockService:
    def __init__(self, services: Services, monitor: Monitor) -> None:
        self._services = services
        self._run = services.desk.run
        self._jobs = monitor.jobs

    async def create(self, caller: Caller, given: dict[str, Any]) -> Block:
        settings = self._services.settings
        default = default_config(settings.block_model)
        config = merged(default, given)
        if not NAME.fullmatch(config.name):
            raise InvalidRequest("`name` must be 1 to 32 lower-case letters, digits and hyphens, with no hyphen first.")
        if config.adapter != default.adapter:
            await self._check_adapter(caller, config)
        place = await self._services.projects.reach(caller, given.get("org_id"), given.get("project_id"))
        return await self._run(caller, lifecycle.create, config, place, settings.max_tenant_blocks)

    async def configure(self, caller: Caller, name: str, given: dict[str, Any]) -> Block:
        if "adapter" in given:
            await self._check_adapter(caller, merged(BlockConfig(), given))
        return await self._run(caller, lifecycle.configure, name, given)

    async def start(self, caller: Caller, name: str) -> None:
        await self._run(caller, lifecycle.start, name)
        self._jobs.wake(caller.tenant_id)

    async def post(self, caller: Caller, name: str, message: str) -> tuple[int, bool]:
        """Returns the entry's number, and whether the block had to be started."""
        checked_text("message", message, self._services.settings.max_turn_chars)
        posted = await self._run(caller, lifecycle.post, name, message)
        self._jobs.wake(caller.tenant_id)
        return posted

    async def reset(self, caller: Caller, name: str, hard: bool) -> None:
        await self._erase_memories(caller, await self._run(caller, lifecycle.reset, name, hard))

    async def delete(self, caller: Caller, archive_name: str) -> None:
        block = await self._run(caller, archiving.prepare_deletion, archive_name)
        await self._erase_memories(caller, block)
        await self._run(caller, archiving.finish_deletion, block.id)

    async def _check_adapter(self, caller: Caller, config: BlockConfig) -> None:
        """Its URL and region. Keys may be stored later."""
        adapter = config.adapter
        with suppress(NoCredentials):
            await self._services.gateway.resolve(caller, PROVIDERS[adapter.provider], *adapter.access)

    async def _erase_memories(self, caller: Caller, block: Block) -> None:
        await self._services.memories.erase(caller, Selection(block.scope.reach()), traceless=True)
