"""A write as the shard carries it out: one step for each memory."""

import time
from typing import NamedTuple, TypeAlias

from serve_app.encoding.vectors import Passages
from serve_app.kit.times import now_us
from serve_app.records.changes import Cause, Change
from serve_app.records.memory import Memory
from serve_app.records.rows import BankChange, EventRow
from serve_app.shard.bank import Bank


class Reencode(NamedTuple):
    text: str


class Discard(NamedTuple):
    """A removal of what a filter matched, which need not be there any more."""

    traceless: bool


class Merge(NamedTuple):
    """Taken only if both records are still as they were when they were compared."""

    duplicate: Memory
    survivor: Memory


AnyChange: TypeAlias = Change | Reencode | Discard | Merge


class Step(NamedTuple):
    bank: Bank
    memory_id: str
    change: AnyChange
    passages: Passages | None = None
    categories: tuple[str, ...] | None = None
    """What the classifier made of its text, if it was asked."""


class Job(NamedTuple):
    """One request's steps, which happen together or not at all."""

    steps: list[Step]
    cause: Cause | None
    started_at: float


def event_row(cause: Cause, bank: Bank | BankChange, memory_ids: list[str], started_at: float) -> EventRow:
    """The part of an event that commits with `bank`."""
    reach, latency_ms = cause.reach, (time.perf_counter() - started_at) * 1000
    place = reach.org_id, reach.project_id, bank.id if reach.only_bank() else None
    return EventRow(cause.event_id, cause.event_type, *place, memory_ids, latency_ms, now_us())
