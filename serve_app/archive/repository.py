"""The SQL that reads stored memories without loading their banks. Each statement costs what it returns."""

from typing import Any, LiteralString, NamedTuple, TypeAlias
from uuid import UUID

from msgspec import Struct
from msgspec.structs import asdict

from serve_app.kit.times import LATEST_US, now_us
from serve_app.messages.banks import BankRef, FindBanks, ReadRows
from serve_app.records.memory import Reach, Scope
from serve_app.records.rows import ChangeType, SealedMemory
from serve_app.storage.database import Database

_IN_PROJECTS = """
b.tenant_id = %(tenant_id)s::bigint AND b.org_id = coalesce(%(org_id)s, b.org_id)
AND b.project_id = coalesce(%(project_id)s, b.project_id)
"""
IN_REACH = f"{_IN_PROJECTS} AND b.user_id = coalesce(%(user_id)s, b.user_id)"
_PROJECT = "project_key(%(tenant_id)s::bigint, %(org_id)s, %(project_id)s)"
# As bytes, since a `UUID` for each row would take longer to make than all its other columns.
_BANK = "uuid_send(b.id), b.wrapped_key, b.org_id, b.project_id, b.user_id"
_MEMORY = "m.id, m.agent_id, m.app_id, m.run_id, m.created_us, m.updated_us, m.stated_us, m.sealed_content"
# OFFSET 0 makes the planner look each bank up by its key, whatever its statistics say.
_ITS_BANK = "LATERAL (SELECT * FROM banks WHERE id = m.bank_id OFFSET 0) b"
_BY_IDS = f"FROM memories m, {_ITS_BANK} WHERE m.tenant_id = %(tenant_id)s AND m.id = ANY (%(ids)s) AND {IN_REACH}"
_ROWS = f"""
SELECT {_BANK}, {_MEMORY} FROM (
    SELECT * FROM memories WHERE {{source}} AND (created_us, id) < (%(before_us)s::bigint, %(before_id)s)
    AND (hidden_us IS NULL OR hidden_us > %(shown_at_us)s::bigint OR %(with_hidden)s)
    AND stored_us <= %(stored_by_us)s::bigint
    ORDER BY created_us DESC, id DESC OFFSET %(offset)s::bigint LIMIT %(limit)s::bigint
) m, {_ITS_BANK} WHERE {IN_REACH} ORDER BY m.created_us DESC, m.id DESC
"""
_HISTORY = f"""
WITH holder AS (
    SELECT b.* FROM (
        SELECT bank_id, {LATEST_US} AS until_us FROM memories WHERE tenant_id = %(tenant_id)s AND id = %(id)s
        UNION ALL SELECT bank_id, created_us FROM history WHERE memory_id = %(id)s AND event = 'DELETE'
    ) m, {_ITS_BANK} WHERE {IN_REACH} ORDER BY until_us DESC LIMIT 1
)
SELECT h.event, h.created_us, h.sealed_content, {_BANK}, {_MEMORY} FROM holder b
CROSS JOIN LATERAL (
    SELECT *, row_number() OVER (ORDER BY id DESC) AS age FROM history WHERE bank_id = b.id AND memory_id = %(id)s
) h
LEFT JOIN memories m ON h.age = 1 AND m.tenant_id = %(tenant_id)s AND m.id = %(id)s AND m.bank_id = b.id
ORDER BY h.id DESC
"""
_TAGGED = f"""(
    SELECT DISTINCT t.bank_id FROM unnest(%(fields)s::varchar[], %(names)s::varchar[]) AS tag(field, name), LATERAL (
        SELECT bank_id FROM tallies WHERE tenant_id = %(tenant_id)s AND field = tag.field AND name = tag.name OFFSET 0
    ) t
) m, {_ITS_BANK} WHERE true"""


class Holder(Struct, frozen=True, gc=False):
    """The bank that a row is in."""

    id: bytes
    wrapped_key: bytes
    org_id: str
    project_id: str
    user_id: str


StoredRow: TypeAlias = tuple[Holder, SealedMemory]


class HistoryLine(NamedTuple):
    event: ChangeType
    created_us: int
    sealed_past: bytes | None
    row: StoredRow
    """On the latest line, the memory as it is now; its `id` is `None` on the others, and once it is gone."""


class ArchiveRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def banks(self, request: FindBanks) -> list[BankRef]:
        reach, tags, source = request.reach, request.tags or [], banks_of(request.reach)
        if request.user_ids is not None:
            source = "banks b WHERE b.user_id = ANY (%(user_ids)s)"
        elif request.tags is not None and reach.user_id is None:
            source = _TAGGED
        rows = await self._run(
            f"SELECT b.org_id, b.project_id, b.user_id, b.partition, b.size FROM {source} AND {IN_REACH}"
            + ("" if request.with_empty else " AND b.size > 0"),
            reach,
            user_ids=request.user_ids,
            fields=[field for field, _ in tags],
            names=[name for _, name in tags],
        )
        tenant_id = reach.tenant_id
        return [BankRef(Scope(tenant_id, org, project, user), place, size) for org, project, user, place, size in rows]

    async def projects(self, reach: Reach) -> list[Reach]:
        statement = "SELECT DISTINCT org_id, project_id FROM project_sizes WHERE tenant_id = %(tenant_id)s AND size > 0"
        found = [
            Reach(reach.tenant_id, org, project, reach.user_id) for org, project in await self._run(statement, reach)
        ]
        return list(filter(reach.covers, found))

    async def by_ids(self, reach: Reach, memory_ids: list[str]) -> list[StoredRow]:
        rows = await self._run(f"SELECT {_BANK}, {_MEMORY} {_BY_IDS}", reach, ids=memory_ids)
        return list(map(_stored, rows))

    async def scopes_of(self, reach: Reach, memory_ids: list[str]) -> dict[str, Scope]:
        rows = await self._run(f"SELECT m.id, b.org_id, b.project_id, b.user_id {_BY_IDS}", reach, ids=memory_ids)
        return {memory_id: Scope(reach.tenant_id, *scope) for memory_id, *scope in rows}

    async def rows(self, request: ReadRows, bank_id: UUID | None, with_hidden: bool) -> list[StoredRow]:
        before_us, before_id = request.before or (LATEST_US + 1, "")
        rows = await self._run(
            _ROWS.format(source=_source(bank_id)),
            request.reach,
            bank_id=bank_id,
            before_us=before_us,
            before_id=before_id,
            shown_at_us=now_us(),
            with_hidden=with_hidden,
            stored_by_us=request.stored_by_us or LATEST_US,
            offset=request.offset,
            limit=request.limit,
        )
        return list(map(_stored, rows))

    async def count(self, reach: Reach, bank_id: UUID | None, with_hidden: bool) -> int:
        sizes = "banks WHERE id = %(bank_id)s" if bank_id else f"project_sizes WHERE project_key = {_PROJECT}"
        hidden = f"(SELECT count(*) FROM memories WHERE {_source(bank_id)} AND hidden_us <= %(now)s::bigint)"
        statement = f"SELECT coalesce(sum(size), 0)::bigint - {'0' if with_hidden else hidden} FROM {sizes}"
        [(count,)] = await self._run(statement, reach, bank_id=bank_id, now=now_us())
        return int(count)

    async def history(self, reach: Reach, memory_id: str) -> list[HistoryLine]:
        """Latest first."""
        rows = await self._run(_HISTORY, reach, id=memory_id)
        return [HistoryLine(row[0], row[1], row[2], _stored(row[3:])) for row in rows]

    async def _run(self, statement: LiteralString, reach: Reach, **parameters: object) -> list[tuple[Any, ...]]:
        return await self._database.run(statement, asdict(reach) | parameters)


def banks_of(reach: Reach) -> LiteralString:
    """A FROM and the start of a WHERE, by the index that narrows `IN_REACH` most."""
    if reach.user_id is not None:
        return "banks b WHERE b.user_id = %(user_id)s"
    if reach.org_id and reach.project_id:
        return f"(SELECT * FROM banks WHERE project_key = {_PROJECT} OFFSET 0) b WHERE true"
    return "banks b WHERE true"


def size_of(reach: Reach) -> LiteralString:
    """A statement for how many memories it holds, hidden ones too."""
    if reach.user_id is not None:
        return f"SELECT coalesce(sum(b.size), 0)::bigint FROM {banks_of(reach)} AND {IN_REACH}"
    return f"SELECT coalesce(sum(b.size), 0)::bigint FROM project_sizes b WHERE {_IN_PROJECTS}"


def _source(bank_id: UUID | None) -> LiteralString:
    return "bank_id = %(bank_id)s" if bank_id else f"project_key = {_PROJECT}"


def _stored(row: tuple[Any, ...]) -> StoredRow:
    return Holder(*row[:5]), SealedMemory(*row[5:])
