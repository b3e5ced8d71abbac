"""The ledger of requests that changed memories, or meant to. Most of its rows commit with their change."""

from typing import NamedTuple
from uuid import UUID

from msgspec.structs import asdict

from serve_app.desk.transaction import Transaction
from serve_app.records.memory import Reach

LEDGER_DAYS = 90

_COLUMNS = """
e.id, e.event_type, e.org_id, e.project_id, (SELECT nullif(user_id, '') FROM banks WHERE id = e.bank_id),
e.memory_ids[:%(most_ids)s], cardinality(e.memory_ids), e.latency_ms, e.created_us, e.error,
EXISTS (SELECT FROM extractions WHERE event_id = e.id)
"""
_NARROWING = {
    "org_id": "e.org_id = %(org_id)s",
    "project_id": "e.project_id = %(project_id)s",
    "user_id": "e.bank_id IN (SELECT id FROM banks WHERE tenant_id = %(tenant_id)s AND user_id = %(user_id)s)",
}


class StoredEvent(NamedTuple):
    id: UUID
    event_type: str
    org_id: str | None
    project_id: str | None
    user_id: str | None
    memory_ids: list[str]
    memory_count: int
    latency_ms: float
    created_us: int
    error: str | None
    is_pending: bool
    """Its turns are stored, and their facts are not yet."""


def list_events(
    transaction: Transaction, reach: Reach, offset: int, limit: int, most_ids: int, count_all: bool
) -> tuple[int, list[StoredEvent]]:
    """How many there are, and one page of them, newest first. The count may stop just past the page."""
    count = f"SELECT count(*) FROM (SELECT {_within(reach)} LIMIT %(most)s::bigint) counted"
    [(total,)] = transaction.sql(count, most=None if count_all else offset + limit + 1, **asdict(reach))
    page = f"SELECT {_COLUMNS} {_within(reach)} ORDER BY e.created_us DESC, e.id OFFSET %(offset)s LIMIT %(limit)s"
    rows = transaction.sql(page, offset=offset, limit=limit, most_ids=most_ids, **asdict(reach))
    return total, list(map(StoredEvent._make, rows))


def find_event(transaction: Transaction, reach: Reach, event_id: UUID, most_ids: int) -> StoredEvent | None:
    statement = f"SELECT {_COLUMNS} {_within(reach)} AND e.id = %(id)s"
    return next(
        map(StoredEvent._make, transaction.sql(statement, id=event_id, most_ids=most_ids, **asdict(reach))), None
    )


def _within(reach: Reach) -> str:
    tests = [test for field, test in _NARROWING.items() if getattr(reach, field) is not None]
    return " AND ".join(["FROM events e WHERE e.tenant_id = %(tenant_id)s", *tests])
