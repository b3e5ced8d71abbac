"""Metadata: owns the store's set-up, answers for keys, leases and governance, and delivers webhooks."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from uuid import UUID

from msgspec import convert

from serve_app.crypto.root_key import root_key_path
from serve_app.crypto.vault import SealedSecrets
from serve_app.desk.client import transact
from serve_app.desk.interface import JOB_LEASE_S, JobQueue, Pulse
from serve_app.erasures.mirror import keep_written_out
from serve_app.kit.chores import repeat
from serve_app.kit.faults import logger
from serve_app.kit.tasks import spawn
from serve_app.link.address import LinkAddress
from serve_app.metadata.pruning import PRUNE_INTERVAL_S, prune
from serve_app.monitoring.store import StoreWatch
from serve_app.records.callers import Caller, Role
from serve_app.records.repository import MemoryRepository
from serve_app.records.rows import BankChange
from serve_app.scrub.service import scrub_on_schedule
from serve_app.settings import Settings
from serve_app.storage.database import Database
from serve_app.storage.embedded import EmbeddedPostgres
from serve_app.storage.store import POOLED_CONNECTIONS, open_store
from serve_app.storage.unlocking import SECRETS
from serve_app.webhooks.courier import Courier

_PULSE = """
SELECT (SELECT version FROM keys_version), (
    SELECT coalesce(json_agg(json_build_array(
        to_json(s), ARRAY(SELECT partition FROM leases WHERE shard_id = s.id ORDER BY 1)) ORDER BY s.id), '[]')
    FROM shards s WHERE s.expires_at > now())
"""
_TENDING = {
    table: f"""
    WITH renewed AS (UPDATE {table} SET due_us = clock_us() + {JOB_LEASE_S * 10**6} WHERE {lease} = ANY (%s::uuid[]))
    SELECT DISTINCT tenant_id FROM {table} WHERE due_us <= (SELECT clock_us())
    """
    for table, lease in (("extractions", "event_id"), ("blocks", "lease"))
}
_CALLER = """
SELECT k.tenant_id, k.role, coalesce(m.role, k.role), k.org_id, k.project_id, k.user_id, t.rate_limit_per_second,
       k.id, k.member_id, t.name
FROM api_keys k JOIN tenants t ON t.id = k.tenant_id LEFT JOIN members m ON m.id = k.member_id
WHERE k.digest = %s AND k.revoked_us IS NULL AND t.erasing_us IS NULL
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
        self._store = store
        self._desks = self._resources.enter_context(ThreadPoolExecutor(POOLED_CONNECTIONS))
        self._database = Database(self._settings)
        await self._database.open()
        self._memories = MemoryRepository(self._database)
        self.watch = StoreWatch(self._database)
        self.courier = Courier(self._database, store.vault, self._settings)
        chores = (
            repeat(partial(prune, self._database, self._settings), PRUNE_INTERVAL_S),
            self.courier.run(),
            keep_written_out(store, self._settings),
            scrub_on_schedule(self._settings),
        )
        self._chores = [spawn(chore) for chore in chores]

    async def stop(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await asyncio.wait(self._chores)
        await self._database.close()
        await asyncio.to_thread(self._resources.close)

    async def sealed_secrets(self) -> SealedSecrets:
        return dict(await self._database.run(SECRETS))

    async def pulse(self) -> Pulse:
        [(keys_version, leases)] = await self._database.run(_PULSE)
        return Pulse(keys_version, convert(leases, list[tuple[LinkAddress, list[int]]]))

    async def find_caller(self, key_digest: bytes) -> Caller | None:
        for tenant_id, key_role, member_role, *rest in await self._database.run(_CALLER, [key_digest]):
            return Caller(tenant_id, min(Role.named(key_role), Role.named(member_role), key=Role.rank), *rest)
        return None

    async def transact(self, sealed_operation: bytes) -> bytes:
        return await asyncio.get_running_loop().run_in_executor(self._desks, transact, self._store, sealed_operation)

    async def tend_jobs(self, queue: JobQueue, running: list[UUID]) -> list[int]:
        return [tenant_id for (tenant_id,) in await self._database.run(_TENDING[queue], [running])]

    async def commit(self, changes: list[BankChange]) -> None:
        await self._memories.commit(changes)

    async def keep_postgres_up(self) -> None:
        """Nobody else would restart an embedded Postgres that has died."""
        if self._settings.database_url is None:
            await asyncio.to_thread(EmbeddedPostgres(self._settings.data_dir).revive)
