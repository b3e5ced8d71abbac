"""The native API's bodies. Limits that are settings are checked in `requests.py`."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from msgspec import Meta, Raw, Struct, field

from serve_app.records.memory import Kind

MODES = ("retrieve", "synthesize")
KINDS: tuple[Kind, ...] = get_args(Kind)

ScopeId = str | int | None
# Left unparsed until its size has been checked.
JsonObject = Annotated[Raw, Meta(extra_json_schema={"type": ["object", "null"], "examples": [{}]})]


class ScopedRequest(Struct, kw_only=True):
    user_id: Annotated[ScopeId, Meta(description="Required, unless the key is tied to a user.", examples=["ana"])] = (
        None
    )
    project_id: ScopeId = None
    org_id: ScopeId = None
    agent_id: ScopeId = None
    app_id: ScopeId = None
    run_id: ScopeId = None


class IngestRequest(ScopedRequest):
    text: Annotated[str, Meta(examples=["I moved to Berlin in May."])]
    kind: Annotated[str | None, Meta(description=f"One of {', '.join(KINDS)}.", examples=["memory"])] = None
    metadata: JsonObject = field(default_factory=Raw)
    timestamp: Annotated[float | str | None, Meta(description="Unix seconds or ISO 8601; sets created_at.")] = None


class BatchRequest(Struct):
    memories: list[IngestRequest]


class QueryRequest(ScopedRequest):
    query: Annotated[str, Meta(examples=["Where do I live?"])]
    top_k: Annotated[int, Meta(ge=1, le=100)] | None = 5
    mode: Annotated[str | None, Meta(description=f"One of {', '.join(MODES)}.", examples=["retrieve"])] = None
    filters: JsonObject = field(default_factory=Raw)
    explain: Annotated[bool | None, Meta(description="Show each result's signals.")] = None
    reference_date: Annotated[float | str | None, Meta(description="What 'yesterday' is counted from.")] = None


class Ingested(Struct):
    id: str
    status: Literal["indexed"]
    user_id: str
    project_id: str
    kind: Kind
    latency_ms: float


class BatchIngested(Struct):
    results: list[Ingested]
    latency_ms: float


class QueryResult(Struct, omit_defaults=True):
    id: str
    text: str
    score: float
    kind: Kind
    metadata: JsonObject
    created_at: datetime
    signals: dict[str, float] | None = None
    replaced_by: Annotated[str | None, Meta(description="The later fact that made this one untrue.")] = None


class QueryResponse(Struct, omit_defaults=True):
    results: list[QueryResult]
    answer: str | None
    latency_ms: float
    answer_mode: Literal["generated", "extractive"] | None = None
    citations: list[str] | None = None
    answer_error: Annotated[str | None, Meta(description="Why the configured model did not write the answer.")] = None


class Forgotten(Struct):
    status: Literal["deleted"]
    memory_id: str | None
    user_id: str | None
    deleted_count: int


class Health(Struct):
    status: Literal["ok"]
