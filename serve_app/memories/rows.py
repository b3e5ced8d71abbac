"""Memories as Postgres sees them. The field names are the keys that `commit_bank_changes` reads."""

from typing import Literal
from uuid import UUID

from msgspec import Struct
from msgspec.structs import replace

from serve_app.memories.records import Scope

EventType = Literal["ADD", "DELETE"]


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


class HistoryRow(Struct, gc=False):
    memory_id: str
    event: EventType
    created_us: int


class EventRow(Struct):
    id: UUID
    event_type: EventType
    memory_ids: list[str]
    latency_ms: float
    created_us: int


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
    purge: bool = False
    removals: list[str] = []
    puts: list[SealedMemory] = []
    edits: list[SealedMemory] = []
    """Records that keep their vectors."""
    history: list[HistoryRow] = []
    events: list[EventRow] = []

    @classmethod
    def of(cls, bank_id: UUID, scope: Scope, epoch: int, old_version: int, version: int) -> "BankChange":
        ids = scope.tenant_id, scope.org_id, scope.project_id, scope.user_id
        return cls(bank_id, *ids, scope.partition, epoch, old_version, version)

    def without_rows(self) -> "BankChange":
        return replace(self, removals=[], puts=[], edits=[], history=[], events=[])


class StoredBank(Struct):
    wrapped_tenant_key: bytes
    version: int
    wrapped_key: bytes | None
