"""The native (Blink) routes."""

from fastapi import APIRouter, Request, Response
from msgspec import Raw

from serve_app.errors import InvalidRequest
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.kit.times import as_datetime
from serve_app.memories.records import Memory
from serve_app.memories.requests import FORGET_PARAMETERS, choose, to_add, to_adds, to_forget, to_search
from serve_app.memories.schemas import (
    MODES,
    BatchIngested,
    BatchRequest,
    Forgotten,
    Health,
    Ingested,
    IngestRequest,
    QueryRequest,
    QueryResponse,
    QueryResult,
)
from serve_app.memories.service import MemoryService
from serve_app.memories.synthesis import extract_answer
from serve_app.settings import Settings
from serve_app.shard.messages import Add


def add_native_routes(router: APIRouter, memories: MemoryService, settings: Settings) -> None:
    @router.post("/v1/blink/query", **documented(QueryResponse, QueryRequest))
    async def query(request: Request) -> Response:
        """Find a user's memories by meaning and keyword, best first."""
        call = call_of(request)
        body = call.decode(QueryRequest)
        mode = choose("mode", body.mode, MODES)
        hits = await memories.search(to_search(body, call.caller, settings))
        results = [_result(hit.memory, hit.score) for hit in hits]
        if mode == "retrieve":
            return json_response(QueryResponse(results, None, call.latency_ms()))
        answer = extract_answer(body.query, hits)
        return json_response(QueryResponse(results, answer.text, call.latency_ms(), "extractive", answer.citations))

    @router.post("/v1/blink/ingest", **documented(Ingested, IngestRequest))
    async def ingest(request: Request) -> Response:
        """Store a memory. Once this answers, it is durable and the next search finds it."""
        call = call_of(request)
        add = to_add(call.decode(IngestRequest), call.caller, settings)
        [memory_id] = await memories.add(call.caller, [add])
        return json_response(_ingested(memory_id, add, call.latency_ms()))

    @router.post("/v1/blink/ingest/batch", **documented(BatchIngested, BatchRequest))
    async def ingest_batch(request: Request) -> Response:
        """Store many memories, for any of the tenant's users: all of them, or none."""
        call = call_of(request)
        adds = await to_adds(call.decode(BatchRequest), call.caller, settings)
        memory_ids = await memories.add(call.caller, adds)
        latency_ms = call.latency_ms()
        results = [_ingested(memory_id, add, latency_ms) for memory_id, add in zip(memory_ids, adds, strict=True)]
        return json_response(BatchIngested(results, latency_ms))

    @router.delete("/v1/blink/forget", **documented(Forgotten, parameters=FORGET_PARAMETERS))
    async def forget(request: Request) -> Response:
        """Erase one memory by `memory_id`, or all of a user by `user_id` alone."""
        call = call_of(request)
        # A `memory_id` sent in the body must not turn into a purge of the user in the query string.
        if call.body.strip() not in (b"", b"{}", b"null"):
            raise InvalidRequest("Forget takes `memory_id` and `user_id` in the query string, and no body.")
        reach, memory_id = to_forget(request.scope["query_string"], call.caller)
        if memory_id is not None:
            scope = await memories.forget(call.caller, reach, memory_id)
            return json_response(Forgotten("deleted", memory_id, scope.user_id, 1))
        count = await memories.forget_user(call.caller, reach)
        return json_response(Forgotten("deleted", None, str(reach.user_id), count))

    @router.get("/health", **documented(Health, public=True))
    async def health(_: Request) -> Response:
        """200 when every partition has a shard and the database answers; 503 otherwise."""
        await memories.require_ready()
        return json_response(Health("ok"))


def _result(memory: Memory, score: float) -> QueryResult:
    created_at = as_datetime(memory.created_us)
    return QueryResult(memory.id, memory.text, score, memory.kind, Raw(memory.metadata_json), created_at)


def _ingested(memory_id: str, add: Add, latency_ms: float) -> Ingested:
    return Ingested(memory_id, "indexed", add.scope.user_id, add.scope.project_id, add.kind, latency_ms)
