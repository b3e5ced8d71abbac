"""Reads memories from Postgres and opens them. It loads no bank, so a small read stays small in any store."""

from collections import defaultdict
from uuid import UUID

from serve_app.archive.keys import TenantKeys
from serve_app.archive.repository import ArchiveRepository, Holder, StoredRow
from serve_app.crypto.vault import Vault
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.fields import FieldIndex
from serve_app.filters.grammar import View
from serve_app.kit.pacing import in_slices, paced
from serve_app.kit.tasks import Turns
from serve_app.ledger.recording import record_event
from serve_app.messages.banks import (
    Count,
    Fetch,
    FindBanks,
    FindProjects,
    Locate,
    Page,
    ReadHistory,
    ReadPage,
    ReadRows,
    RecordEvent,
    Revision,
    RowsRead,
    StoreRequest,
)
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of
from serve_app.records.memory import Memory, Reach, Record, Scope
from serve_app.storage.database import Database

OPENED_AT_ONCE = 16
INDEXED_AT_ONCE = 64
READS_AT_ONCE = 3
"""Of one tenant, so that it leaves connections for the others."""


class Archive:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._repository = ArchiveRepository(database)
        self._database = database
        self._vault = vault
        self.keys = TenantKeys(database, vault)
        self.turns: Turns[int] = Turns(READS_AT_ONCE)

    async def answer(self, request: StoreRequest) -> object:
        async with self.turns.of(request.reach.tenant_id):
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
            case ReadPage():
                return [await self._read_page(request)] if request.view.is_by_time_alone() else []
            case RecordEvent():
                await record_event(self._database, request)
                return None
            case ReadHistory(reach, memory_id):
                return await self._history(reach, memory_id)

    async def fetch(self, reach: Reach, memory_ids: list[str]) -> list[Record]:
        records = await self._open(reach, await self._repository.by_ids(reach, memory_ids))
        by_id = {record.memory.id: record for record in records}
        return [by_id[memory_id] for memory_id in memory_ids if memory_id in by_id]

    async def _read_page(self, request: ReadPage) -> Page:
        reach, view, limit = request.reach, request.view, request.limit
        read = await self._read_rows(ReadRows(reach, view, limit + 1, request.offset, request.before))
        records = read.records[:limit]
        if read.last or request.offset or request.before:
            total = await self._repository.count(reach, self._bank_id(reach), view.show_expired)
        else:
            total = len(records)
        return Page(total, records, read.last and (records[-1].memory.created_us, records[-1].memory.id))

    async def _read_rows(self, request: ReadRows) -> RowsRead:
        view = request.view
        rows = await self._repository.rows(
            request, self._bank_id(request.reach), view.show_expired or view.include_merged
        )
        records = await self._open(request.reach, rows)
        if not view.is_by_time_alone():
            records = await _in_view(records, view)
        return RowsRead(records, rows[-1][1].position if len(rows) == request.limit else None)

    async def _history(self, reach: Reach, memory_id: str) -> list[Revision]:
        """An update's row holds what it replaced, so the past is read backwards from the memory itself."""
        lines = await self._repository.history(reach, memory_id)
        if not lines:
            return []
        holder, sealed = lines[0].row
        scope, envelope = await self._unlock(reach, holder)
        memory, revisions = envelope.open(sealed) if sealed.id else None, []
        async for event, created_us, sealed_past, _ in paced(lines):
            revisions.append(Revision(event, created_us, scope, memory))
            memory = envelope.open_past(memory, created_us, sealed_past) if memory and sealed_past else None
        return revisions[::-1]

    async def _open(self, reach: Reach, rows: list[StoredRow]) -> list[Record]:
        banks: dict[bytes, tuple[Scope, Envelope]] = {}
        records = []
        async for some in paced(in_slices(rows, OPENED_AT_ONCE)):
            for holder, sealed in some:
                if holder.id not in banks:
                    banks[holder.id] = await self._unlock(reach, holder)
                scope, envelope = banks[holder.id]
                records.append(Record(scope, envelope.open(sealed)))
        return records

    async def _unlock(self, reach: Reach, holder: Holder) -> tuple[Scope, Envelope]:
        tenant = await self.keys.of(reach.tenant_id, holder.wrapped_key)
        scope = Scope(reach.tenant_id, holder.org_id, holder.project_id, holder.user_id)
        return scope, Envelope(tenant, UUID(bytes=holder.id), holder.wrapped_key)

    def _bank_id(self, reach: Reach) -> UUID | None:
        return None if reach.user_id is None else bank_id_of(self._vault, reach.scope())


async def _in_view(records: list[Record], view: View) -> list[Record]:
    by_user: defaultdict[str, list[Memory]] = defaultdict(list)
    for record in records:
        # With no filter, only what can be hidden needs a look.
        if view.condition is not None or record.memory.traits.hidden_us is not None:
            by_user[record.scope.user_id].append(record.memory)
    if not by_user:
        return records
    indexes = [FieldIndex(user_id) for user_id in by_user]
    async for index, memories in paced(zip(indexes, by_user.values(), strict=True)):
        async for some in paced(in_slices(memories, INDEXED_AT_ONCE)):
            index.append(*some)
    left_out = {memory_id for index in indexes for memory_id in index.rows_by_id}
    left_out -= {memory.id for _, memory in await Evaluator(indexes).matching(view)}
    return [record for record in records if record.memory.id not in left_out]
