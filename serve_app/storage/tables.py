"""The schema as it is today. A test holds it equal to what the migrations build.

Columns named `sealed_*` or `wrapped_*` hold ciphertext. Times named `*_us` are Unix microseconds.
"""

from datetime import date, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, Column, DateTime, Identity, Index, Text, text
from sqlmodel import Field, SQLModel


def _bigint(**options: Any) -> Any:
    return Field(sa_type=BigInteger, **options)


class Secret(SQLModel, table=True):
    __tablename__ = "secrets"
    name: str = Field(primary_key=True)
    sealed_value: bytes


class KeysVersion(SQLModel, table=True):
    """One row, which moves whenever a cached key could have become wrong."""

    __tablename__ = "keys_version"
    version: int = _bigint(primary_key=True)


class Tenant(SQLModel, table=True):
    __tablename__ = "tenants"
    id: int = _bigint(primary_key=True)
    name: str = Field(unique=True)
    wrapped_key: bytes
    min_key_generation: int = 0
    """Postgres refuses a value that is sealed under an earlier generation of the tenant's key."""
    rate_limit_per_second: float | None = None
    monthly_tokens: int | None = _bigint(default=None)
    max_memories: int | None = _bigint(default=None)
    erasing_us: int | None = _bigint(default=None)
    """When its erasure began."""
    created_us: int = _bigint()


class TenantRecord(SQLModel):
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE")
    created_us: int = _bigint()


class ApiKey(TenantRecord, table=True):
    __tablename__ = "api_keys"
    __table_args__ = (Index("ix_api_keys_tenant_id", "tenant_id"),)
    id: str = Field(primary_key=True)
    digest: bytes = Field(unique=True)
    hint: str
    role: str
    org_id: str | None = None
    project_id: str | None = None
    user_id: str | None = None
    sealed_token: bytes | None = None
    """Set only for the server's own token, which the operator can have shown again."""
    member_id: str | None = None
    sealed_name: bytes | None = None
    revoked_us: int | None = _bigint(default=None)


class OrgRow(TenantRecord, table=True):
    __tablename__ = "organizations"
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE", primary_key=True)
    id: str = Field(primary_key=True)
    owner_id: str | None = None
    sealed_content: bytes | None = None
    updated_us: int = _bigint()


class ProjectRow(TenantRecord, table=True):
    __tablename__ = "projects"
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE", primary_key=True)
    id: str = Field(primary_key=True)
    org_id: str = Field(primary_key=True)
    implies_org: bool
    """Its id was made here, so no other org's memories can have been using it."""
    sealed_content: bytes | None = None
    updated_us: int = _bigint()
    deleted_us: int | None = _bigint(default=None)


class MemberRow(TenantRecord, table=True):
    __tablename__ = "members"
    __table_args__ = (Index("ix_members_org", "tenant_id", "org_id", "email_digest"),)
    id: str = Field(primary_key=True)
    org_id: str
    project_id: str | None
    email_digest: bytes
    sealed_email: bytes
    role: str
    updated_us: int = _bigint()


class WebhookRow(TenantRecord, table=True):
    __tablename__ = "webhooks"
    __table_args__ = (Index("ix_webhooks_project", "tenant_id", "project_id"),)
    id: str = Field(primary_key=True)
    org_id: str | None
    """Null for the project of that id in any org."""
    project_id: str
    owner_id: str
    event_types: list[str] = Field(sa_column=Column(ARRAY(Text), nullable=False))
    is_active: bool
    sealed_content: bytes
    updated_us: int = _bigint()


class OutboxRow(SQLModel, table=True):
    """Refers to its memory, whose text is read when it is sent."""

    __tablename__ = "outbox"
    __table_args__ = (Index("ix_outbox_due", "webhook_id", "due_us", "id"),)
    id: int = Field(sa_column=Column(BigInteger, Identity(), primary_key=True))
    webhook_id: str
    event: str
    memory_id: str
    org_id: str
    user_id: str
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    created_us: int = _bigint()
    due_us: int = _bigint()
    attempts: int


class DeliveryRow(SQLModel, table=True):
    """The last try of an outbox row, under that row's id."""

    __tablename__ = "deliveries"
    webhook_id: str = Field(primary_key=True)
    id: int = _bigint(primary_key=True)
    event: str
    memory_id: str
    status: str
    attempts: int
    fault: str | None
    latency_ms: float
    created_us: int = _bigint(index=True)
    tried_us: int = _bigint()


class TrafficRow(SQLModel, table=True):
    """A tenant's requests of one kind, in one step of time."""

    __tablename__ = "traffic"
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE", primary_key=True)
    step_s: int = Field(primary_key=True)
    start_us: int = _bigint(primary_key=True)
    kind: str = Field(primary_key=True)
    refused: int = _bigint()
    failed: int = _bigint()
    latencies: list[int] = Field(sa_column=Column(ARRAY(BigInteger), nullable=False))
    expires_us: int = _bigint(index=True)


class ExportRow(TenantRecord, table=True):
    """A filter and a time. The memories are read when it is fetched."""

    __tablename__ = "exports"
    __table_args__ = (Index("ix_exports_key", "key_id", "created_us"),)
    id: str = Field(primary_key=True)
    key_id: str
    org_id: str | None
    project_id: str | None
    filters_digest: bytes
    sealed_content: bytes


class GatewayAccountRow(TenantRecord, table=True):
    __tablename__ = "gateway_accounts"
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE", primary_key=True)
    sealed_content: bytes = b""


class TokenUsage(SQLModel, table=True):
    __tablename__ = "token_usage"
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE", primary_key=True)
    day: date = Field(primary_key=True)
    model: str = Field(primary_key=True)
    requests: int = _bigint()
    input_tokens: int = _bigint()
    output_tokens: int = _bigint()


class ExtractionRow(SQLModel, table=True):
    """An add whose facts have yet to be drawn."""

    __tablename__ = "extractions"
    __table_args__ = (Index("ix_extractions_tenant", "tenant_id", "id"), Index("ix_extractions_bank", "bank_id", "id"))
    id: int = Field(sa_column=Column(BigInteger, Identity(), primary_key=True))
    event_id: UUID = Field(unique=True)
    tenant_id: int = _bigint()
    bank_id: UUID = Field(foreign_key="banks.id", ondelete="CASCADE")
    sealed_content: bytes
    due_us: int = _bigint()
    """When the lease of the replica that runs it lapses."""


class BlockRow(TenantRecord, table=True):
    __tablename__ = "blocks"
    __table_args__ = (
        Index("ix_blocks_name", "tenant_id", "name"),
        Index("ix_blocks_live_name", "tenant_id", "name", unique=True, postgresql_where=text("archived_us IS NULL")),
        Index("ix_blocks_due", "tenant_id", "due_us", postgresql_where=text("due_us IS NOT NULL")),
        Index("ix_blocks_lease", "lease", postgresql_where=text("lease IS NOT NULL")),
    )
    id: UUID = Field(primary_key=True)
    org_id: str
    project_id: str
    name: str
    sealed_config: bytes = b""
    sealed_state: bytes = b""
    started_us: int | None = _bigint(default=None)
    archived_us: int | None = _bigint(default=None)
    due_us: int | None = _bigint(default=None)
    """From when it may be claimed. Null while it has no work."""
    lease: UUID | None = None


class BlockEntryRow(SQLModel, table=True):
    __tablename__ = "block_entries"
    __table_args__ = (Index("ix_block_entries_waiting", "block_id", "number", postgresql_where=text("is_waiting")),)
    block_id: UUID = Field(foreign_key="blocks.id", ondelete="CASCADE", primary_key=True)
    number: int = _bigint(primary_key=True)
    role: str
    is_waiting: bool
    is_in_chat: bool
    """Otherwise it is only in the logs."""
    run_us: int = _bigint()
    created_us: int = _bigint()
    sealed_content: bytes


class Shard(SQLModel, table=True):
    __tablename__ = "shards"
    id: str = Field(primary_key=True)
    node_id: str
    socket_path: str
    host: str
    port: int
    expires_at: datetime = Field(sa_column=Column(DateTime(timezone=True), nullable=False))


class Lease(SQLModel, table=True):
    __tablename__ = "leases"
    partition: int = Field(primary_key=True)
    epoch: int = _bigint()
    shard_id: str | None = Field(foreign_key="shards.id", ondelete="SET NULL")


class BankRow(SQLModel, table=True):
    __tablename__ = "banks"
    __table_args__ = (Index("ix_banks_user", "tenant_id", "user_id"),)
    id: UUID = Field(primary_key=True)
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE")
    org_id: str
    project_id: str
    user_id: str
    partition: int
    version: int = _bigint()
    wrapped_key: bytes
    encoder: str | None
    """The encoder of all the bank's vectors; null while they are being re-encoded."""
    project_key: UUID = Field(index=True)
    """A hash of tenant, org and project: the SQL function of that name."""
    size: int = _bigint()
    created_us: int = _bigint()


class ProjectSize(SQLModel, table=True):
    """By partition, so that no two shards write one row."""

    __tablename__ = "project_sizes"
    project_key: UUID = Field(primary_key=True)
    partition: int = Field(primary_key=True)
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE", index=True)
    org_id: str
    project_id: str
    size: int = _bigint()


class Tally(SQLModel, table=True):
    """How many of a bank's memories have one agent, app or run."""

    __tablename__ = "tallies"
    __table_args__ = (Index("ix_tallies_name", "tenant_id", "field", "name"),)
    bank_id: UUID = Field(foreign_key="banks.id", ondelete="CASCADE", primary_key=True)
    field: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    tenant_id: int = _bigint()
    size: int = _bigint()
    created_us: int = _bigint()
    updated_us: int = _bigint()


class MemoryRow(SQLModel, table=True):
    __tablename__ = "memories"
    __table_args__ = (
        Index("ix_memories_bank", "bank_id", "created_us", "id"),
        Index("ix_memories_project", "project_key", "created_us", "id"),
        Index("ix_memories_bank_hidden", "bank_id", "hidden_us", postgresql_where=text("hidden_us IS NOT NULL")),
        Index("ix_memories_project_hidden", "project_key", "hidden_us", postgresql_where=text("hidden_us IS NOT NULL")),
    )
    tenant_id: int = _bigint(primary_key=True)
    id: str = Field(primary_key=True)
    bank_id: UUID = Field(foreign_key="banks.id", ondelete="CASCADE")
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    created_us: int = _bigint()
    updated_us: int = _bigint()
    stated_us: int = _bigint()
    sealed_content: bytes
    encoder: str
    sealed_vectors: bytes
    project_key: UUID
    stored_us: int = _bigint()
    """When it first arrived, by Postgres's clock."""
    hidden_us: int | None = _bigint()
    """From when it is expired or merged."""


class HistoryEntry(SQLModel, table=True):
    __tablename__ = "history"
    __table_args__ = (
        Index("ix_history_memory", "bank_id", "memory_id"),
        Index("ix_history_deleted", "memory_id", postgresql_where=text("event = 'DELETE'")),
    )
    id: int = Field(sa_column=Column(BigInteger, Identity(), primary_key=True))
    bank_id: UUID = Field(foreign_key="banks.id", ondelete="CASCADE")
    memory_id: str
    event: str
    created_us: int = _bigint()
    sealed_content: bytes | None
    """What an update replaced, until the memory is deleted."""


class LedgerEvent(SQLModel, table=True):
    """Refers to memories and, through the bank, to their user, so that erasure reaches both."""

    __tablename__ = "events"
    __table_args__ = (Index("ix_events_tenant", "tenant_id", "created_us"),)
    id: UUID = Field(primary_key=True)
    tenant_id: int = _bigint()
    org_id: str | None
    project_id: str | None
    """Each of these, and the bank, is null where the request spanned several."""
    bank_id: UUID | None = Field(foreign_key="banks.id", ondelete="SET NULL", index=True)
    event_type: str
    memory_ids: list[str] = Field(sa_column=Column(ARRAY(Text), nullable=False))
    latency_ms: float
    created_us: int = _bigint()
    error: str | None
