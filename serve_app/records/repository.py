"""The SQL that writes banks and loads them, for the shards and Metadata alike."""

from collections.abc import Iterator
from uuid import UUID

import msgspec

from serve_app.erasures.entries import Removal, mark_of, with_log
from serve_app.errors import Unauthorized, over_quota
from serve_app.kit.times import EARLIEST_US
from serve_app.records.memory import Reach, Scope
from serve_app.records.rows import BankChange, SealedMemory, StoredBank
from serve_app.storage.database import Database

PAGE_ROWS = 256

_BANK = """
SELECT t.wrapped_key, coalesce(b.version, 0), b.wrapped_key, coalesce(b.size, 0)
FROM tenants t LEFT JOIN banks b ON b.id = %s WHERE t.id = %s AND t.erasing_us IS NULL
"""
_PAGE = """
SELECT id, agent_id, app_id, run_id, created_us, updated_us, stated_us, sealed_content, encoder, sealed_vectors
FROM memories WHERE bank_id = %s AND (created_us, id) > (%s::bigint, %s) ORDER BY created_us, id LIMIT %s
"""
_FENCE_NEW = """
INSERT INTO banks (id, tenant_id, org_id, project_id, user_id, partition, wrapped_key, created_us, project_key,
                   version, size)
SELECT %s, %s, %s, %s, %s, %s, %s, %s, project_key(id, %s, %s), 1, 0
FROM tenants WHERE id = %s AND NOT tenant_key_is_retired(id, %s)
ON CONFLICT (id) DO UPDATE SET version = banks.version + 1
"""
_WITHIN_QUOTA = "SELECT commit_within_quota(%s::bigint, %s::bigint, %b::jsonb)"
_HELD_ELSEWHERE = "SELECT id FROM memories WHERE tenant_id = %s AND id = ANY (%s) AND bank_id <> %s"
_USERS_BANKS = "SELECT tenant_id, org_id, project_id, user_id FROM banks WHERE tenant_id = %s AND user_id = ANY (%s)"
_OTHER_ENCODER = """
SELECT size, tenant_id, org_id, project_id, user_id FROM banks
WHERE partition = ANY (%s) AND encoder IS DISTINCT FROM %s AND size > 0
AND tenant_id <> ALL (ARRAY(SELECT id FROM tenants WHERE erasing_us IS NOT NULL))
"""


class MemoryRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def commit(self, changes: list[BankChange]) -> None:
        """All or nothing. `TryAgain` and `QuotaExceeded` mean nothing; after `Unavailable` it is unknown which."""
        sent, removals = msgspec.json.encode(changes).decode(), _removals(changes)
        if any(change.has_quota for change in changes) and (growth := sum(change.growth for change in changes)) > 0:
            statement = with_log(_WITHIN_QUOTA, [changes[0].tenant_id, growth, sent], removals)
            [(passed_quota,)] = await self._database.run(*statement)
            if passed_quota is not None:
                raise over_quota(passed_quota)
        else:
            await self._database.run(*with_log("SELECT commit_bank_changes(%b::jsonb)", [sent], removals))

    async def fence(self, change: BankChange) -> None:
        """Advance the bank's version, so that `change` has either happened or never will."""
        if change.old_version:
            await self._database.run("UPDATE banks SET version = version + 1 WHERE id = %s", [change.id])
        else:
            project = change.tenant_id, change.org_id, change.project_id
            bank = change.id, *project, change.user_id, change.partition, change.wrapped_key, change.version
            # For a tenant that is gone, or under a retired key, `change` is refused for good anyway.
            guard = change.tenant_id, change.wrapped_key
            await self._database.run(_FENCE_NEW, [*bank, change.org_id, change.project_id, *guard])

    async def read_bank(self, tenant_id: int, bank_id: UUID) -> StoredBank:
        rows = await self._database.run(_BANK, [bank_id, tenant_id])
        if not rows:
            raise Unauthorized("This key's tenant no longer exists.")
        return StoredBank(*rows[0])

    async def read_page(self, bank_id: UUID, after: SealedMemory | None) -> list[SealedMemory]:
        """The next `PAGE_ROWS` memories, oldest first."""
        position = (after.created_us, after.id) if after else (EARLIEST_US, "")
        return [SealedMemory(*row) for row in await self._database.run(_PAGE, [bank_id, *position, PAGE_ROWS])]

    async def held_elsewhere(self, change: BankChange, memory_ids: list[str]) -> list[str]:
        return [id_ for (id_,) in await self._database.run(_HELD_ELSEWHERE, [change.tenant_id, memory_ids, change.id])]

    async def banks_of_users(self, reach: Reach, user_ids: list[str]) -> list[Scope]:
        rows = await self._database.run(_USERS_BANKS, [reach.tenant_id, user_ids])
        return [scope for row in rows if reach.covers(scope := Scope(*row))]

    async def versions_and_sizes(self, bank_ids: list[UUID]) -> list[tuple[UUID, int, int]]:
        return await self._database.run("SELECT id, version, size FROM banks WHERE id = ANY (%s::uuid[])", [bank_ids])

    async def banks_not_encoded_by(self, encoder: str, partitions: list[int]) -> dict[Scope, int]:
        """With their sizes."""
        return {Scope(*scope): size for size, *scope in await self._database.run(_OTHER_ENCODER, [partitions, encoder])}


def _removals(changes: list[BankChange]) -> Iterator[Removal]:
    """For the erasure log. A trigger logs a bank that goes with its key."""
    for change in changes:
        if change.erase == "memories" and change.growth:
            yield Removal("emptied", change.id, [])
        if change.history:
            deleted = [row for row in change.history if row.event == "DELETE"]
            for traceless in {row.traceless for row in deleted}:
                marks = [mark_of(change.id, row.memory_id) for row in deleted if row.traceless == traceless]
                yield Removal("traceless" if traceless else "memories", change.id, marks)
