"""The tables that hold code. They hang from the user's bank, so whatever erases that erases them."""

from uuid import UUID

from sqlalchemy import BigInteger
from sqlmodel import Field, SQLModel


class CodeRepoRow(SQLModel, table=True):
    """It exists while it has files."""

    __tablename__ = "code_repos"
    id: UUID = Field(primary_key=True)
    bank_id: UUID = Field(foreign_key="banks.id", ondelete="CASCADE", index=True)
    version: int = Field(sa_type=BigInteger)
    sealed_name: bytes


class CodeFileRow(SQLModel, table=True):
    __tablename__ = "code_files"
    repo_id: UUID = Field(foreign_key="code_repos.id", ondelete="CASCADE", primary_key=True)
    id: UUID = Field(primary_key=True)
    sealed_outline: bytes


class CodeVectorRow(SQLModel, table=True):
    """One for each distinct chunk in all of a bank's repositories. It goes with the last chunk that uses it."""

    __tablename__ = "code_vectors"
    bank_id: UUID = Field(foreign_key="banks.id", ondelete="CASCADE", primary_key=True)
    key: int = Field(sa_type=BigInteger, primary_key=True)
    uses: int
    encoder: str | None
    sealed_vector: bytes | None
