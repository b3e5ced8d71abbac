"""A memory, and the scope that it lives in."""

import zlib
from typing import Literal

from msgspec import Struct

from serve_app.kit.times import DAY_US, EARLIEST_US

DEFAULT_ORG = "default_org"
DEFAULT_PROJECT = "default_project"
NO_USER = ""
"""The `user_id` of a project's bank for the records that have no user."""
PARTITIONS = 256
"""Part of the stored format: each bank's row records its partition."""
TAG_FIELDS = ("agent_id", "app_id", "run_id")
RATED = ("feedback", "")
"""Tallied like a tag, for feedback of any kind, so that a list of the flagged loads only the banks with some."""
ENTITY_FIELDS = ("user_id", *TAG_FIELDS)

Kind = Literal["memory", "code", "decision", "fact"]
Speaker = Literal["user", "assistant"]
Verdict = Literal["POSITIVE", "NEGATIVE", "VERY_NEGATIVE"]
Position = tuple[int, str]
"""A memory's `created_us` and id. Lists run from the greatest to the least."""


def partition_of(tenant_id: int, user_id: str) -> int:
    return zlib.crc32(f"{tenant_id}:{user_id}".encode()) % PARTITIONS


class Scope(Struct, frozen=True, array_like=True, order=True, gc=False, cache_hash=True):
    """Names one bank."""

    tenant_id: int
    org_id: str
    project_id: str
    user_id: str

    @property
    def partition(self) -> int:
        return partition_of(self.tenant_id, self.user_id)

    def reach(self) -> "Reach":
        return Reach(self.tenant_id, self.org_id, self.project_id, self.user_id)


class Reach(Struct, frozen=True, array_like=True):
    """Names a tenant's banks, with `None` for any."""

    tenant_id: int
    org_id: str | None
    project_id: str | None
    user_id: str | None

    def covers(self, scope: "Scope | Reach") -> bool:
        return (
            self.tenant_id == scope.tenant_id
            and self.org_id in (None, scope.org_id)
            and self.project_id in (None, scope.project_id)
            and self.user_id in (None, scope.user_id)
        )

    def in_one_project(self) -> "Reach":
        return Reach(self.tenant_id, self.org_id or DEFAULT_ORG, self.project_id or DEFAULT_PROJECT, self.user_id)

    def scope(self) -> Scope:
        """The bank that a new memory goes to."""
        project = self.org_id or DEFAULT_ORG, self.project_id or DEFAULT_PROJECT
        return Scope(self.tenant_id, *project, self.user_id or NO_USER)

    def only_bank(self) -> Scope | None:
        return self.scope() if self.org_id and self.project_id and self.user_id is not None else None


class Traits(Struct, frozen=True, omit_defaults=True, gc=False):
    """What only some memories have. The field names are part of the stored format."""

    categories: tuple[str, ...] = ()
    classified: bool = False
    """The categories were assigned here, so they follow the text."""
    expires_us: int | None = None
    """The start of the last UTC day on which it shows."""
    immutable: bool = False
    inferred: bool = False
    """It was picked out of a conversation, so Mem0's clients take it to be the user's and not the agent's."""
    role: Speaker | None = None
    name: str | None = None
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    """The assistant's turns on either side."""
    replaced_by: str | None = None
    feedback: Verdict | None = None
    feedback_reason: str | None = None
    arrived_us: int | None = None
    """When it first arrived, if that is not its `updated_us`. It orders turns that share a `created_us`."""
    sources: tuple[str, ...] = ()
    """For an extracted fact, the ids of its turns. Deleting either erases the other."""
    distilled: bool = False
    """A turn that its facts have replaced."""
    superseded_by: str | None = None
    """The later fact that made it untrue. Unlike a merged duplicate, it stays in sight."""

    @property
    def is_flagged(self) -> bool:
        return self.feedback in ("NEGATIVE", "VERY_NEGATIVE")

    @property
    def hidden_us(self) -> int | None:
        """From when searches and lists leave it out."""
        if self.replaced_by or self.distilled:
            return EARLIEST_US
        return None if self.expires_us is None else self.expires_us + DAY_US


PLAIN = Traits()


class Memory(Struct, frozen=True, array_like=True, gc=False):
    id: str
    text: str
    kind: Kind
    metadata_json: str
    """Kept as text, which is small and goes into a response unparsed."""
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    created_us: int
    updated_us: int
    stated_us: int
    """When it was last said, repeats included. Unique within a bank."""
    traits: Traits = PLAIN

    @property
    def tags(self) -> tuple[str | None, str | None, str | None]:
        return self.agent_id, self.app_id, self.run_id

    @property
    def arrived_us(self) -> int:
        return self.traits.arrived_us or self.updated_us

    @property
    def said_at(self) -> tuple[int, int]:
        """A sort key: its own time, unless it has since been repeated or reworded."""
        return self.stated_us if self.stated_us > self.arrived_us else self.created_us, self.stated_us


class Record(Struct, frozen=True, array_like=True, gc=False):
    scope: Scope
    memory: Memory


class Hit(Struct, array_like=True, gc=False):
    user_id: str
    memory: Memory
    strength: float
    """The weighted sum of its signals, which orders the results."""
    prior: float
    """The part of that which does not say how well it matches: its speaker, date and form."""
    meaning: float
    keywords: float
    span: tuple[int, int]
    """The characters of the passage that matched best."""
    signals: dict[str, float] | None = None
    """Each one's part of the strength, if that was asked for."""
    score: float = 0


def best_first(hit: Hit) -> tuple[float, int]:
    """A sort key. Among equals, the latest statement comes first."""
    return -hit.strength, -hit.memory.stated_us
