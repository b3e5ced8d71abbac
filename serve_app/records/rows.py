"""Memories as Postgres sees them. The field names are the keys that `commit_bank_changes` reads."""

from typing import Literal
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from serve_app.records.memory import Position, Scope

ChangeType = Literal["ADD", "UPDATE", "DELETE"]
EventType = Literal[ChangeType, "BATCH_UPDATE", "BATCH_DELETE", "CONSOLIDATE"]


class SealedMemory(Struct, omit_defaults=True, gc=False):
    id: str
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    created_us: int
    updated_us: int
    stated_us: int
    sealed_content: bytes
    encoder: str = ""
    sealed_vectors: bytes = b""
    hidden_us: int | None = None

    @property
    def position(self) -> Position:
        return self.created_us, self.id


class HistoryRow(Struct, omit_defaults=True, gc=False):
    """One change to one memory, from which its webhooks are queued too."""

    memory_id: str
    event: ChangeType
    created_us: int
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    sealed_content: bytes | None = None
    """What an update replaced."""
    categorized: bool = False
    traceless: bool = False
    """A deletion that takes the memory's history with it."""


class EventRow(Struct):
    """Rows with one id are parts of one event."""

    id: UUID
    event_type: EventType
    org_id: str | None
    project_id: str | None
    bank_id: UUID | None
    memory_ids: list[str]
    latency_ms: float
    created_us: int


class TallyRow(Struct, gc=False):
    field: str
    name: str
    growth: int


class BankChange(Struct, omit_defaults=True):
    """One bank's step from `old_version`, which is 0 for a new bank, to `version`."""

    id: UUID
    tenant_id: int
    org_id: str
    project_id: str
    user_id: str
    partition: int
    epoch: int
    old_version: int
    version: int
    wrapped_key: bytes = b""
    encoder: str | None = None
    growth: int = 0
    has_quota: bool = False
    """Its tenant has one, and so shares a commit with no other."""
    erase: Literal["memories", "bank"] | None = None
    removals: list[str] = []
    puts: list[SealedMemory] = []
    edits: list[SealedMemory] = []
    """One without vectors keeps those that are stored."""
    tallies: list[TallyRow] = []
    history: list[HistoryRow] = []
    events: list[EventRow] = []

    @classmethod
    def of(cls, bank_id: UUID, scope: Scope, epoch: int, old_version: int, version: int) -> "BankChange":
        ids = scope.tenant_id, scope.org_id, scope.project_id, scope.user_id
        return cls(bank_id, *ids, scope.partition, epoch, old_version, version)

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant_id, self.org_id, self.project_id, self.user_id)

    def without_rows(self) -> "BankChange":
        return replace(self, removals=[], puts=[], edits=[], tallies=[], history=[], events=[])


class StoredBank(Struct):
    wrapped_tenant_key: bytes
    version: int
    wrapped_key: bytes | None
    size: int
