"""The erasure log. It has no foreign keys, since it outlives all that it names."""

from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, Column, Index, Uuid, text
from sqlmodel import Field, SQLModel


class ErasureRow(SQLModel, table=True):
    __tablename__ = "erasures"
    __table_args__ = (Index("ix_erasures_tenants", "tenant_id", postgresql_where=text("kind = 'tenant'")),)
    id: UUID = Field(primary_key=True)
    xact: int = Field(sa_type=BigInteger, index=True)
    """The transaction that wrote it, by which a snapshot tells whether it has seen it. 0 if it was restored."""
    erased_us: int = Field(sa_type=BigInteger, index=True)
    kind: str
    tenant_id: int = Field(sa_type=BigInteger)
    subject: str
    parts: list[UUID] = Field(sa_column=Column(ARRAY(Uuid), nullable=False))


class ErasureState(SQLModel, table=True):
    """One row."""

    __tablename__ = "erasure_state"
    lineage: UUID = Field(primary_key=True)
    """New at each restore, where transactions start to be numbered anew."""
    complete_since_us: int = Field(sa_type=BigInteger)
    """Entries from before this may have been pruned."""
    scrubbed_us: int = Field(sa_type=BigInteger)
    scrubbed_xact: int = Field(sa_type=BigInteger)
    """The last scrub covered the transactions below this."""
