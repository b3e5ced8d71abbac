"""Reads memories from Postgres and opens them. It loads no bank, so a small read stays small in any store."""

from uuid import UUID

from serve_app.archive.repository import ArchiveRepository, StoredRow
from serve_app.crypto.key_ring import KeyRing, generation_of
from serve_app.crypto.vault import Vault
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.fields import FieldIndex
from serve_app.filters.grammar import View
from serve_app.kit.pacing import paced
from serve_app.kit.tasks import Turns
from serve_app.messages.banks import (
    Count,
    Fetch,
    FindBanks,
    FindProjects,
    Locate,
    ReadHistory,
    ReadRows,
    Revision,
    RowsRead,
    StoreRequest,
)
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of
from serve_app.records.memory import Reach, Record
from serve_app.storage.database import Database

MAX_CACHED_TENANTS = 10_000
READS_AT_ONCE = 3
"""Of one tenant, so that it leaves connections for the others."""


class Archive:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._repository = ArchiveRepository(database)
        self._vault = vault
        self._tenants: dict[int, KeyRing] = {}
        self._turns: Turns[int] = Turns(READS_AT_ONCE)

    async def answer(self, request: StoreRequest) -> object:
        async with self._turns.of(request.reach.tenant_id):
            return await self._answer(request)

    async def _answer(self, request: StoreRequest) -> object:
        match request:
            case Fetch(reach, memory_ids):
                return await self.fetch(reach, memory_ids)
            case Locate(reach, memory_ids):
                return await self._repository.scopes_of(reach, memory_ids)
            case FindBanks():
                return await self._repository.banks(request)
            case FindProjects(reach):
                return await self._repository.projects(reach)
            case Count(reach, with_hidden):
                return await self._repository.count(reach, self._bank_id(reach), with_hidden)
            case ReadRows():
                return await self._read_rows(request)
            case ReadHistory(reach, memory_id):
                return await self._history(reach, memory_id)

    async def fetch(self, reach: Reach, memory_ids: list[str]) -> list[Record]:
        records = await self._open(reach, await self._repository.by_ids(reach, memory_ids))
        by_id = {record.memory.id: record for record in records}
        return [by_id[memory_id] for memory_id in memory_ids if memory_id in by_id]

    async def tenant_sealer(self, tenant_id: int, sealed: bytes) -> KeyRing:
        """Read again if `sealed` is under a later key than those that are cached."""
        if tenant_id not in self._tenants or self._tenants[tenant_id].generation < generation_of(sealed):
            wrapped_key = await self._repository.wrapped_tenant_key(tenant_id)
            if len(self._tenants) >= MAX_CACHED_TENANTS:
                self._tenants.clear()
            self._tenants[tenant_id] = self._vault.tenant_sealer(tenant_id, wrapped_key)
        return self._tenants[tenant_id]

    def tenants_held(self) -> set[int]:
        return set(self._tenants)

    def forget(self, tenant_ids: set[int]) -> None:
        for tenant_id in tenant_ids:
            self._tenants.pop(tenant_id, None)

    async def _read_rows(self, request: ReadRows) -> RowsRead:
        view = request.view
        rows = await self._repository.rows(
            request, self._bank_id(request.reach), view.show_expired or view.include_merged
        )
        records = await self._open(request.reach, rows)
        if not view.is_by_time_alone():
            records = await _in_view(records, view)
        return RowsRead(records, rows[-1].sealed.position if len(rows) == request.limit else None)

    async def _history(self, reach: Reach, memory_id: str) -> list[Revision]:
        """An update's row holds what it replaced, so the past is read backwards from the memory itself."""
        lines = await self._repository.history(reach, memory_id)
        if not lines:
            return []
        bank_id, wrapped_key, scope, sealed = lines[0].row
        envelope = Envelope(await self.tenant_sealer(reach.tenant_id, wrapped_key), bank_id, wrapped_key)
        memory, revisions = envelope.open(sealed) if sealed.id else None, []
        async for event, created_us, sealed_past, _ in paced(lines):
            revisions.append(Revision(event, created_us, scope, memory))
            memory = envelope.open_past(memory, created_us, sealed_past) if memory and sealed_past else None
        return revisions[::-1]

    async def _open(self, reach: Reach, rows: list[StoredRow]) -> list[Record]:
        envelopes: dict[bytes, Envelope] = {}
        records = []
        async for bank_id, wrapped_key, scope, sealed in paced(rows):
            if wrapped_key not in envelopes:
                tenant = await self.tenant_sealer(reach.tenant_id, wrapped_key)
                envelopes[wrapped_key] = Envelope(tenant, bank_id, wrapped_key)
            records.append(Record(scope, envelopes[wrapped_key].open(sealed)))
        return records

    def _bank_id(self, reach: Reach) -> UUID | None:
        return None if reach.user_id is None else bank_id_of(self._vault, reach.scope())


async def _in_view(records: list[Record], view: View) -> list[Record]:
    indexes: dict[str, FieldIndex] = {}
    async for record in paced(records):
        user_id = record.scope.user_id
        (indexes.get(user_id) or indexes.setdefault(user_id, FieldIndex(user_id))).append(record.memory)
    kept = {memory.id for _, memory in await Evaluator(list(indexes.values())).matching(view)}
    return [record for record in records if record.memory.id in kept]
