"""The changes that a write can make to one memory, and what becomes of each."""

from typing import Literal, TypeAlias
from uuid import UUID, uuid4

from msgspec import Struct, field

from serve_app.records.memory import PLAIN, Kind, Memory, Reach, Scope, Traits, Verdict
from serve_app.records.rows import EventType

Category = tuple[str, str]
"""A name, and a description that may be empty."""
Taxonomy: TypeAlias = Literal["standard"] | tuple[Category, ...]


class _Change(Struct, frozen=True, tag=True, array_like=True):
    scope: Scope


class Add(_Change, frozen=True):
    text: str
    kind: Kind = "memory"
    metadata_json: str = "{}"
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    timestamp_us: int | None = None
    traits: Traits = PLAIN
    turn: str | None = None
    """For a chat turn, a hash of its speaker and of the turn before."""
    is_resent: bool = False
    """If it is stored already, it is not being said anew: it stays distilled or superseded."""
    supersedes: tuple[str, ...] = ()


class Restore(_Change, frozen=True):
    """An imported memory. It replaces a stored one only if it was updated later."""

    add: Add
    memory_id: str | None
    updated_us: int | None


class Edit(_Change, frozen=True):
    """`None` leaves a field as it is."""

    memory_id: str
    text: str | None = None
    metadata_json: str | None = None
    timestamp_us: int | None = None
    categories: tuple[str, ...] | None = None
    expires_us: int | Literal["never"] | None = None
    immutable: bool = False


class Rate(_Change, frozen=True):
    memory_id: str
    feedback: Verdict | None
    reason: str | None


class Remove(_Change, frozen=True):
    memory_id: str


class Distil(_Change, frozen=True):
    """Hides a turn, in the write that adds its facts. That fails unless the turn is still as the model read it."""

    memory_id: str
    text: str


Change: TypeAlias = Add | Restore | Edit | Rate | Remove | Distil
Effect = Literal["created", "updated", "repeated", "unchanged", "deleted"]


class Done(Struct, array_like=True, gc=False):
    memory_id: str
    effect: Effect
    memory: Memory | None = None
    linked: int = 0
    """How many merged duplicates, source turns and facts a removal took along."""


class Cause(Struct, frozen=True, array_like=True):
    """The ledger's event for a request. `reach` is the narrowest that holds all that it may change."""

    event_type: EventType
    reach: Reach
    event_id: UUID = field(default_factory=uuid4)


def reply_of(done: list[Done], echo: bool) -> list[Done]:
    return done if echo else [Done(each.memory_id, each.effect, None, each.linked) for each in done]
