"""Memories as Mem0's clients expect them."""

from datetime import date, datetime
from functools import lru_cache
from typing import Any
from uuid import UUID

from msgspec import UNSET, Raw, Struct, UnsetType

from serve_app.http.call import Call
from serve_app.kit.times import WEEKDAYS, as_datetime
from serve_app.memories.schemas import JsonObject
from serve_app.records.memory import Memory, Record, Traits

EVENT_PREFIX = "evt_"
_MINUTE_US = 60_000_000


class Turn(Struct, gc=False):
    role: str
    content: str


class Calendar(Struct, frozen=True, gc=False):
    year: int
    month: int
    day: int
    hour: int
    minute: int
    quarter: int
    day_of_week: str
    day_of_year: int
    week_of_year: int
    is_weekend: bool


class MemoryBody(Struct, gc=False):
    id: str
    memory: str
    user_id: str | None
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    session_id: str | None
    metadata: JsonObject
    categories: tuple[str, ...]
    created_at: datetime
    updated_at: datetime
    expiration_date: date | None
    structured_attributes: Calendar
    replaced_by: str | None
    lifecycle_state: str
    immutable: bool
    inferred: bool
    kind: str
    synthesized: bool = False
    feedback: str | UnsetType = UNSET
    feedback_reason: str | UnsetType | None = UNSET
    # From a search.
    score: float | UnsetType = UNSET
    score_breakdown: dict[str, float] | UnsetType = UNSET
    signals: dict[str, float] | UnsetType = UNSET
    # From an add.
    event: str | UnsetType = UNSET
    data: dict[str, str] | UnsetType = UNSET
    event_id: str | UnsetType = UNSET
    status: str | UnsetType = UNSET
    # From a get or an export.
    org_id: str | UnsetType = UNSET
    project_id: str | UnsetType = UNSET
    role: str | UnsetType = UNSET
    name: str | UnsetType = UNSET
    input: list[Turn] | UnsetType = UNSET
    source_turn_ids: tuple[str, ...] | UnsetType = UNSET


class Erasure(Struct):
    message: str
    event_id: str
    deleted_count: int
    cascade_count: int | UnsetType = UNSET


def event_name(event_id: UUID | None) -> str:
    assert event_id
    return EVENT_PREFIX + event_id.hex


def memory_body(user_id: str, memory: Memory) -> MemoryBody:
    traits, created = memory.traits, as_datetime(memory.created_us)
    body = MemoryBody(
        memory.id,
        memory.text,
        user_id or None,
        memory.agent_id,
        memory.app_id,
        memory.run_id,
        memory.run_id,
        Raw(memory.metadata_json),
        traits.categories,
        created,
        created if memory.updated_us == memory.created_us else as_datetime(memory.updated_us),
        None if traits.expires_us is None else as_datetime(traits.expires_us).date(),
        _calendar(memory.created_us // _MINUTE_US),
        traits.replaced_by or traits.superseded_by,
        _lifecycle_state(traits),
        traits.immutable,
        traits.inferred,
        memory.kind,
    )
    if traits.feedback:
        body.feedback, body.feedback_reason = traits.feedback, traits.feedback_reason
    return body


def whole_memory(record: Record) -> MemoryBody:
    """With all that an import needs to store it again as it is."""
    scope, traits = record.scope, record.memory.traits
    body = memory_body(scope.user_id, record.memory)
    body.org_id, body.project_id = scope.org_id, scope.project_id
    body.role, body.name = traits.role or UNSET, traits.name or UNSET
    body.source_turn_ids = traits.sources or UNSET
    if traits.before or traits.after:
        body.input = turns_of(record.memory)
    return body


def turns_of(memory: Memory) -> list[Turn]:
    before, after = ([Turn("assistant", turn) for turn in side] for side in (memory.traits.before, memory.traits.after))
    return [*before, Turn(memory.traits.role or "user", memory.text), *after]


def only_fields(body: MemoryBody, fields: list[str] | None) -> MemoryBody | dict[str, Any]:
    if not fields:
        return body
    values = {name: getattr(body, name) for name in body.__struct_fields__ if name in ("id", "score") or name in fields}
    return {name: value for name, value in values.items() if value is not UNSET}


def wants_bare_array(call: Call, output_format: str | None) -> bool:
    """On v1 and v2, the older clients hand the body to programs that expect an array."""
    if call.path.startswith("/v3/"):
        return False
    return output_format == "v1.0" or (call.has_mem0_header and output_format != "v1.1")


def _lifecycle_state(traits: Traits) -> str:
    if traits.replaced_by:
        return "merged"
    return "distilled" if traits.distilled else "superseded" if traits.superseded_by else "active"


@lru_cache(maxsize=1024)
def _calendar(minute: int) -> Calendar:
    time = as_datetime(minute * _MINUTE_US)
    _, week, weekday = time.isocalendar()
    day_of_year = time.toordinal() - date(time.year, 1, 1).toordinal() + 1
    clock = time.year, time.month, time.day, time.hour, time.minute
    return Calendar(*clock, (time.month + 2) // 3, WEEKDAYS[weekday - 1], day_of_year, week, weekday > 5)
