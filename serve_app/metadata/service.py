"""Metadata: owns the store's set-up, and answers for keys, leases and the ledger."""

import asyncio
from contextlib import ExitStack, suppress

from msgspec import convert

from serve_app.crypto.root_key import root_key_path
from serve_app.crypto.vault import SealedSecrets
from serve_app.errors import Unavailable
from serve_app.kit.faults import logger
from serve_app.kit.tasks import spawn
from serve_app.kit.times import DAY_US, now_us
from serve_app.link.address import ShardAddress
from serve_app.memories.records import Scope
from serve_app.memories.repository import MemoryRepository
from serve_app.memories.rows import BankChange
from serve_app.metadata.interface import Pulse
from serve_app.settings import Settings
from serve_app.storage.database import Database
from serve_app.storage.embedded import EmbeddedPostgres
from serve_app.storage.store import open_store
from serve_app.tenants.schemas import Caller, Role

LEDGER_DAYS = 90
PRUNE_INTERVAL_S = 3600

_PULSE = """
SELECT (SELECT version FROM keys_version), (
    SELECT coalesce(json_agg(json_build_array(
        to_json(s), ARRAY(SELECT partition FROM leases WHERE shard_id = s.id ORDER BY 1)) ORDER BY s.id), '[]')
    FROM shards s WHERE s.expires_at > now())
"""
_CALLER = """
SELECT k.tenant_id, k.role, k.org_id, k.project_id, k.user_id, t.rate_limit_per_second
FROM api_keys k JOIN tenants t ON t.id = k.tenant_id
WHERE k.digest = %s AND k.revoked_us IS NULL
"""


class MetadataService:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._resources = ExitStack()

    async def start(self) -> None:
        opening = open_store(self._settings, may_make_root_key=self._settings.database_url is None)
        store = await asyncio.to_thread(self._resources.enter_context, opening)
        if store.made_root_key:
            logger.warning("Made the root key %s. Back it up.", root_key_path(self._settings))
        self._sealed_secrets = store.vault.sealed
        self._database = Database(self._settings)
        await self._database.open()
        self._memories = MemoryRepository(self._database)
        self._pruning = spawn(self._prune_ledger())

    async def stop(self) -> None:
        self._pruning.cancel()
        await self._database.close()
        await asyncio.to_thread(self._resources.close)

    async def sealed_secrets(self) -> SealedSecrets:
        return self._sealed_secrets

    async def pulse(self) -> Pulse:
        [(keys_version, leases)] = await self._database.run(_PULSE)
        return Pulse(keys_version, convert(leases, list[tuple[ShardAddress, list[int]]]))

    async def find_caller(self, key_digest: bytes) -> Caller | None:
        rows = await self._database.run(_CALLER, [key_digest])
        return next((Caller(tenant_id, Role(role), *rest) for tenant_id, role, *rest in rows), None)

    async def locate(self, tenant_id: int, memory_id: str) -> Scope | None:
        return await self._memories.locate(tenant_id, memory_id)

    async def commit(self, changes: list[BankChange]) -> None:
        await self._memories.commit(changes)

    async def keep_postgres_up(self) -> None:
        """Nobody else would restart an embedded Postgres that has died."""
        if self._settings.database_url is None:
            await asyncio.to_thread(EmbeddedPostgres(self._settings.data_dir).revive)

    async def _prune_ledger(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._memories.prune_ledger(before_us=now_us() - LEDGER_DAYS * DAY_US)
            await asyncio.sleep(PRUNE_INTERVAL_S)
