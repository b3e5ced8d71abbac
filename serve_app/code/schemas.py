"""The code routes' bodies. `CodeService` checks them, since MCP tools build them without decoding."""

from typing import Annotated

from msgspec import Meta, Struct

from serve_app.memories.schemas import ScopeId
from serve_app.outlining.outline import SourceFile


class RepoRequest(Struct, kw_only=True):
    repo: Annotated[str, Meta(description="Names the repository among the user's.", examples=["shop"])]
    user_id: Annotated[ScopeId, Meta(description="Required, unless the key is tied to a user.")] = None
    org_id: ScopeId = None
    project_id: ScopeId = None


class IndexRequest(RepoRequest, kw_only=True):
    files: list[SourceFile] | None = None
    removed: list[str] | None = None


class CodeSearchRequest(RepoRequest, kw_only=True):
    query: Annotated[str, Meta(examples=["where failed payments are retried"])]
    top_k: int | None = 10
    language: str | None = None
    path_prefix: str | None = None


class LocalizeRequest(RepoRequest, kw_only=True):
    bug_description: str = ""
    stack_trace: str | None = None
    top_k: int | None = 10
    explain: Annotated[bool | None, Meta(description="Show each result's signals.")] = None


class Skipped(Struct):
    path: str
    reason: str


class Indexed(Struct):
    indexed: int
    unchanged: int
    removed: int
    skipped: list[Skipped]


class Listing(Struct):
    files: Annotated[dict[str, str], Meta(description="Each path, with the SHA-256 of its content as UTF-8.")]
    pending_vectors: int


class RepoNames(Struct):
    repos: list[str]


class CodeResult(Struct, omit_defaults=True):
    path: str
    symbol: Annotated[str | None, Meta(description="Null for text outside any definition.")]
    start_line: int
    end_line: int
    snippet: str
    score: float
    reason: str | None = None
    signals: dict[str, float] | None = None


class CodeResults(Struct):
    results: list[CodeResult]
