"""The native API's requests and answers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, Required, TypedDict, TypeVar

Item = TypeVar("Item")
Kind = Literal["memory", "code", "decision", "fact"]


class Scope(TypedDict, total=False):
    user_id: str | None
    """Required, unless the key is tied to a user."""
    project_id: str | None
    org_id: str | None


class TaggedScope(Scope, total=False):
    agent_id: str | None
    app_id: str | None
    run_id: str | None


class MemoryFields(TaggedScope, total=False):
    kind: Kind
    metadata: dict[str, Any]
    timestamp: float | str
    """Unix seconds or ISO 8601; sets `created_at`."""


class NewMemory(MemoryFields, total=False):
    text: Required[str]


@dataclass(frozen=True)
class Results(Generic[Item]):
    results: list[Item]


@dataclass(frozen=True)
class Ingested:
    id: str
    user_id: str
    project_id: str
    kind: str
    latency_ms: float


@dataclass(frozen=True)
class Memory:
    id: str
    text: str
    score: float
    kind: str
    metadata: dict[str, Any]
    created_at: datetime


@dataclass(frozen=True)
class QueryResult:
    results: list[Memory]
    answer: str | None
    latency_ms: float
    answer_mode: str | None = None
    citations: list[str] | None = None


@dataclass(frozen=True)
class Forgotten:
    memory_id: str | None
    user_id: str | None
    deleted_count: int


@dataclass(frozen=True)
class SkippedFile:
    path: str
    reason: str


@dataclass(frozen=True)
class Indexed:
    indexed: int
    unchanged: int
    removed: int
    skipped: list[SkippedFile]


@dataclass(frozen=True)
class CodeIndex:
    files: dict[str, str]
    """Each path, with the SHA-256 of its content."""
    pending_vectors: int


@dataclass(frozen=True)
class CodeResult:
    path: str
    symbol: str | None
    start_line: int
    end_line: int
    snippet: str
    score: float
    reason: str | None = None
