"""All SQL on banks and memories, for the shards and Metadata alike."""

from uuid import UUID

import msgspec

from serve_app.errors import Unauthorized
from serve_app.kit.times import EARLIEST_US
from serve_app.memories.records import Reach, Scope
from serve_app.memories.rows import BankChange, SealedMemory, StoredBank
from serve_app.storage.database import Database

PAGE_ROWS = 500

_BANK = """
SELECT t.wrapped_key, coalesce(b.version, 0), b.wrapped_key
FROM tenants t LEFT JOIN banks b ON b.id = %s WHERE t.id = %s
"""
_PAGE = """
SELECT id, agent_id, app_id, run_id, created_us, updated_us, stated_us, sealed_content, encoder, sealed_vectors
FROM memories WHERE bank_id = %s AND (created_us, id) > (%s::bigint, %s) ORDER BY created_us, id LIMIT %s
"""
_FENCE_NEW = """
INSERT INTO banks (id, tenant_id, org_id, project_id, user_id, partition, wrapped_key, version)
VALUES (%s, %s, %s, %s, %s, %s, %s, 1) ON CONFLICT (id) DO UPDATE SET version = banks.version + 1
"""
_LOCATE = """
SELECT b.tenant_id, b.org_id, b.project_id, b.user_id
FROM memories m JOIN banks b ON b.id = m.bank_id WHERE m.tenant_id = %s AND m.id = %s
"""
_USER_BANKS = "SELECT tenant_id, org_id, project_id, user_id FROM banks WHERE tenant_id = %s AND user_id = %s"
_BANK_SIZE = "SELECT version, (SELECT count(*) FROM memories WHERE bank_id = b.id) FROM banks b WHERE id = %s"
_OTHER_ENCODER = """
SELECT tenant_id, org_id, project_id, user_id FROM banks b
WHERE partition = ANY (%s) AND encoder IS DISTINCT FROM %s AND EXISTS (SELECT FROM memories WHERE bank_id = b.id)
"""


class MemoryRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def commit(self, changes: list[BankChange]) -> None:
        """All or nothing. `TryAgain` means nothing; after `Unavailable` it is unknown which."""
        await self._database.run("SELECT commit_bank_changes(%b::jsonb)", [msgspec.json.encode(changes).decode()])

    async def fence(self, change: BankChange) -> None:
        """Advance the bank's version, so that `change` has either happened or never will."""
        if change.old_version:
            await self._database.run("UPDATE banks SET version = version + 1 WHERE id = %s", [change.id])
        else:
            scope = (change.tenant_id, change.org_id, change.project_id, change.user_id)
            await self._database.run(_FENCE_NEW, [change.id, *scope, change.partition, change.wrapped_key])

    async def read_bank(self, tenant_id: int, bank_id: UUID) -> StoredBank:
        rows = await self._database.run(_BANK, [bank_id, tenant_id])
        if not rows:
            raise Unauthorized("This key's tenant no longer exists.")
        return StoredBank(*rows[0])

    async def read_page(self, bank_id: UUID, after: SealedMemory | None) -> list[SealedMemory]:
        """The next `PAGE_ROWS` memories, oldest first."""
        position = (after.created_us, after.id) if after else (EARLIEST_US, "")
        return [SealedMemory(*row) for row in await self._database.run(_PAGE, [bank_id, *position, PAGE_ROWS])]

    async def locate(self, tenant_id: int, memory_id: str) -> Scope | None:
        rows = await self._database.run(_LOCATE, [tenant_id, memory_id])
        return Scope(*rows[0]) if rows else None

    async def banks_of_user(self, reach: Reach) -> list[Scope]:
        rows = await self._database.run(_USER_BANKS, [reach.tenant_id, reach.user_id])
        return [scope for row in rows if reach.covers(scope := Scope(*row))]

    async def version_and_size(self, bank_id: UUID) -> tuple[int, int]:
        rows = await self._database.run(_BANK_SIZE, [bank_id])
        return rows[0] if rows else (0, 0)

    async def banks_not_encoded_by(self, encoder: str, partitions: list[int]) -> list[Scope]:
        return [Scope(*row) for row in await self._database.run(_OTHER_ENCODER, [partitions, encoder])]

    async def prune_ledger(self, before_us: int) -> None:
        await self._database.run("DELETE FROM events WHERE created_us < %s", [before_us])
