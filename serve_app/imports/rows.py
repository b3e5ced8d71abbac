"""One memory as an import gives it: the shape that exports and Mem0's lists have."""

import re
from typing import Annotated, get_args

from msgspec import Meta, Raw, field

from serve_app.errors import InvalidRequest
from serve_app.http import values
from serve_app.mem0.feedback import MAX_REASON_CHARS, verdict_of
from serve_app.mem0.options import Scoped
from serve_app.mem0.wire import Turn
from serve_app.memories.schemas import KINDS, JsonObject
from serve_app.records.changes import Add, Restore
from serve_app.records.memory import TAG_FIELDS, Scope, Speaker, Traits
from serve_app.settings import Settings

# What can stand in a path, for the clients that do not encode it. The longest bound is a scope id's.
_ID = re.compile(r"(?!\.+$|(?:search|import|consolidate)$)[^\s/#?%*\x00-\x1f]{1,256}")


class ImportRow(Scoped, kw_only=True):
    memory: str
    id: str | int | None = None
    kind: str | None = None
    metadata: JsonObject = field(default_factory=Raw)
    categories: list[str] | None = None
    created_at: float | str | None = None
    updated_at: float | str | None = None
    expiration_date: str | None = None
    immutable: bool | None = None
    inferred: bool | None = None
    role: str | None = None
    name: Annotated[str, Meta(max_length=256)] | None = None
    input: list[Turn] | None = None
    lifecycle_state: str | None = None
    replaced_by: str | None = None
    source_turn_ids: Annotated[list[str], Meta(max_length=100_000)] | None = None
    feedback: str | None = None
    feedback_reason: Annotated[str, Meta(max_length=MAX_REASON_CHARS)] | None = None


def to_restore(row: ImportRow, scope: Scope, settings: Settings) -> Restore:
    ids = row.entity_ids()
    if not ids and not scope.user_id:
        raise InvalidRequest("It has none of `user_id`, `agent_id`, `app_id` and `run_id`.")
    agent_id, app_id, run_id = map(ids.get, TAG_FIELDS)
    add = Add(
        scope,
        values.checked_text("memory", row.memory, settings.max_turn_chars),
        values.choose("kind", row.kind, KINDS),
        values.metadata_json(row.metadata, settings),
        agent_id,
        app_id,
        run_id,
        values.instant_us("created_at", row.created_at),
        _traits(row, settings),
    )
    return Restore(scope, add, _checked_id("id", row.id), values.instant_us("updated_at", row.updated_at))


def _traits(row: ImportRow, settings: Settings) -> Traits:
    turns, speakers = row.input or [], get_args(Speaker)
    if sum(len(turn.content) for turn in turns) > settings.max_batch_chars:
        raise InvalidRequest(f"`input` is longer than {settings.max_batch_chars:,} characters.")
    own = next((place for place, turn in enumerate(turns) if turn.content == row.memory), len(turns))
    before, after = (
        tuple(t.content for t in side if t.role == "assistant") for side in (turns[:own], turns[own + 1 :])
    )
    replacement = _checked_id("replaced_by", row.replaced_by or None)
    return Traits(
        categories=values.category_names("categories", row.categories),
        expires_us=values.expiry_us(row.expiration_date),
        immutable=bool(row.immutable),
        inferred=bool(row.inferred),
        role=None if row.role is None else values.choose("role", row.role, speakers),
        name=row.name,
        before=before,
        after=after,
        replaced_by=replacement if row.lifecycle_state == "merged" else None,
        superseded_by=None if row.lifecycle_state == "merged" else replacement,
        distilled=row.lifecycle_state == "distilled",
        sources=tuple(str(_checked_id("source_turn_ids", source)) for source in row.source_turn_ids or ()),
        feedback=verdict_of(row.feedback),
        feedback_reason=row.feedback_reason,
    )


def _checked_id(name: str, given: str | int | None) -> str | None:
    if given is not None and not _ID.fullmatch(str(given).strip()):
        raise InvalidRequest(
            f"`{name}` must be 1 to 256 characters that can stand in a path: no space, /, #, ?, % or *."
        )
    return None if given is None else str(given).strip()
