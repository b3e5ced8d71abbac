"""The schema as it is today. A test holds it equal to what the migrations build.

Columns named `sealed_*` or `wrapped_*` hold ciphertext. Times named `*_us` are Unix microseconds.
"""

from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, Column, DateTime, Identity, Index, Text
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
    rate_limit_per_second: float | None = None
    created_us: int = _bigint()


class ApiKey(SQLModel, table=True):
    __tablename__ = "api_keys"
    id: str = Field(primary_key=True)
    tenant_id: int = _bigint(foreign_key="tenants.id", ondelete="CASCADE", index=True)
    digest: bytes = Field(unique=True)
    hint: str
    role: str
    org_id: str | None = None
    project_id: str | None = None
    user_id: str | None = None
    sealed_token: bytes | None = None
    """Set only for the server's own token, which the operator can have shown again."""
    created_us: int = _bigint()
    revoked_us: int | None = _bigint(default=None)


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


class MemoryRow(SQLModel, table=True):
    __tablename__ = "memories"
    __table_args__ = (Index("ix_memories_bank", "bank_id", "created_us", "id"),)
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


class HistoryEntry(SQLModel, table=True):
    __tablename__ = "history"
    __table_args__ = (Index("ix_history_memory", "bank_id", "memory_id"),)
    id: int = Field(sa_column=Column(BigInteger, Identity(), primary_key=True))
    bank_id: UUID = Field(foreign_key="banks.id", ondelete="CASCADE")
    memory_id: str
    event: str
    created_us: int = _bigint()


class LedgerEvent(SQLModel, table=True):
    """Refers to memories and, through the bank, to their user, so that erasure reaches both."""

    __tablename__ = "events"
    id: UUID = Field(primary_key=True)
    tenant_id: int = _bigint()
    org_id: str
    project_id: str
    bank_id: UUID | None = Field(foreign_key="banks.id", ondelete="SET NULL", index=True)
    event_type: str
    memory_ids: list[str] = Field(sa_column=Column(ARRAY(Text), nullable=False))
    latency_ms: float
    created_us: int = _bigint(index=True)
