"""The queue of extractions. A job names its turns by id, so that it holds nothing that a deletion must reach."""

from typing import NamedTuple
from uuid import UUID

from msgspec import Struct
from msgspec.structs import asdict

from serve_app.crypto import contexts
from serve_app.desk.interface import JOB_LEASE_S
from serve_app.desk.transaction import Transaction
from serve_app.governance.steering import Steering
from serve_app.records.changes import Taxonomy
from serve_app.records.memory import Scope

_LOOK_AHEAD = 1000

_ENQUEUE = """
INSERT INTO extractions (event_id, tenant_id, bank_id, sealed_content, due_us)
SELECT %(event_id)s, tenant_id, id, %(sealed)s, 0 FROM banks WHERE tenant_id = %(tenant_id)s AND user_id = %(user_id)s
AND org_id = %(org_id)s AND project_id = %(project_id)s FOR KEY SHARE
"""
# A bank's jobs run one at a time and in order, so that each sees the facts that the one before it drew.
_CLAIM = f"""
UPDATE extractions SET due_us = clock_us() + {JOB_LEASE_S * 10**6} WHERE due_us <= clock_us() AND id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, bank_id FROM extractions WHERE tenant_id = %(tenant_id)s ORDER BY id LIMIT {_LOOK_AHEAD}
    ) waiting WHERE NOT EXISTS (SELECT FROM extractions WHERE bank_id = waiting.bank_id AND id < waiting.id)
    ORDER BY id LIMIT %(at_once)s
)) RETURNING event_id, sealed_content
"""
_FINISH = """
WITH finished AS (
    DELETE FROM extractions WHERE tenant_id = %(tenant_id)s AND event_id = %(event_id)s RETURNING event_id)
UPDATE events SET error = %(error)s, latency_ms = latency_ms + (clock_us() - created_us) / 1000.0,
    created_us = clock_us(), memory_ids = ARRAY(
        SELECT memory_id FROM unnest(memory_ids) WITH ORDINALITY AS listed(memory_id, place)
        WHERE memory_id NOT IN (SELECT unnest(%(replaced)s::text[])) GROUP BY memory_id ORDER BY min(place))
WHERE id IN (SELECT event_id FROM finished)
"""


class Order(Struct, frozen=True):
    """What is sealed of a job. The field names are part of the stored format."""

    scope: Scope
    turn_ids: list[str]
    steering: Steering
    categories: Taxonomy | None
    timestamp_us: int | None


class Job(NamedTuple):
    event_id: UUID
    order: Order

    @property
    def lease(self) -> UUID:
        return self.event_id


def enqueue(transaction: Transaction, job: Job) -> None:
    """Nothing is queued if the user has been forgotten meanwhile."""
    sealed = transaction.seal(job.order, contexts.extraction(job.event_id))
    transaction.sql(_ENQUEUE, event_id=job.event_id, sealed=sealed, **asdict(job.order.scope))


def claim(transaction: Transaction, at_once: int) -> list[Job]:
    """Those of the tenant's first `at_once` runnable jobs that no replica holds."""
    return [
        Job(event_id, transaction.open(sealed, contexts.extraction(event_id), Order))
        for event_id, sealed in transaction.sql(_CLAIM, at_once=at_once)
    ]


def finish(transaction: Transaction, event_id: UUID, replaced: list[str], error: str | None) -> None:
    """The event then lists the facts, and whichever turns they did not replace."""
    transaction.sql(_FINISH, event_id=event_id, replaced=replaced, error=error)
