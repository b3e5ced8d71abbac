"""The native (Blink) routes."""

from fastapi import APIRouter, Request, Response
from msgspec import Raw

from serve_app.chat.synthesis import synthesize
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.events import while_connected
from serve_app.http.openapi import documented
from serve_app.http.services import Services
from serve_app.kit.times import as_datetime
from serve_app.memories.records import Hit
from serve_app.memories.requests import FORGET_PARAMETERS, to_add, to_adds, to_forget, to_selection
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
from serve_app.memories.selection import Selection
from serve_app.memories.service import UNPLACED
from serve_app.memories.values import checked_text, choose, instant_us
from serve_app.shard.changes import Add, Remove
from serve_app.shard.messages import Asked


def add_native_routes(router: APIRouter, services: Services) -> None:
    memories = services.memories

    @router.post("/v1/blink/query", **documented(QueryResponse, QueryRequest))
    async def query(request: Request) -> Response:
        """Find a user's memories by meaning and keyword, best first."""
        call = call_of(request)
        body = call.decode(QueryRequest)
        mode = choose("mode", body.mode, MODES)
        text = checked_text("query", body.query, services.settings.max_query_chars)
        asked = Asked(text, body.top_k or 5, bool(body.explain), instant_us("reference_date", body.reference_date))
        selection = await to_selection(body, call.caller, services)
        hits = await services.reader.search(selection, asked)
        results = list(map(_result, hits))
        if mode == "retrieve":
            return json_response(QueryResponse(results, None, call.latency_ms()))
        answer, answer_mode, citations, error = await while_connected(
            request, synthesize(call.caller, selection.reach.scope(), text, hits, services)
        )
        return json_response(QueryResponse(results, answer, call.latency_ms(), answer_mode, citations, error))

    @router.post("/v1/blink/ingest", **documented(Ingested, IngestRequest))
    async def ingest(request: Request) -> Response:
        """Store a memory. Once this answers, it is durable and the next search finds it."""
        call = call_of(request)
        add = await to_add(call.decode(IngestRequest), call.caller, services)
        [done] = (await memories.write(call.caller, [add])).done
        return json_response(_ingested(done.memory_id, add, call.latency_ms()))

    @router.post("/v1/blink/ingest/batch", **documented(BatchIngested, BatchRequest))
    async def ingest_batch(request: Request) -> Response:
        """Store many memories, for any of the tenant's users: all of them, or none."""
        call = call_of(request)
        adds = await to_adds(call.decode(BatchRequest), call.caller, services)
        written = await memories.write(call.caller, adds)
        latency_ms = call.latency_ms()
        results = [_ingested(done.memory_id, add, latency_ms) for done, add in zip(written.done, adds, strict=True)]
        return json_response(BatchIngested(results, latency_ms))

    @router.delete("/v1/blink/forget", **documented(Forgotten, parameters=FORGET_PARAMETERS))
    async def forget(request: Request) -> Response:
        """Erase one memory by `memory_id`, or all of a user by `user_id` alone."""
        call = call_of(request)
        reach, memory_id = await to_forget(call, services)
        if memory_id is not None:
            _, [scope], [done] = await memories.write_by_id(call.caller, reach, [Remove(UNPLACED, memory_id)], "DELETE")
            return json_response(Forgotten("deleted", memory_id, scope.user_id or None, 1 + done.linked))
        erased = await memories.erase(call.caller, Selection(reach), traceless=True)
        return json_response(Forgotten("deleted", None, reach.user_id, erased.memories))

    @router.get("/health", **documented(Health, public=True))
    async def health(_: Request) -> Response:
        """200 when every partition has a shard and the database answers; 503 otherwise."""
        await memories.require_ready()
        return json_response(Health("ok"))


def _result(hit: Hit) -> QueryResult:
    memory, created_at = hit.memory, as_datetime(hit.memory.created_us)
    return QueryResult(
        memory.id,
        memory.text,
        hit.score,
        memory.kind,
        Raw(memory.metadata_json),
        created_at,
        hit.signals,
        memory.traits.superseded_by,
    )


def _ingested(memory_id: str, add: Add, latency_ms: float) -> Ingested:
    return Ingested(memory_id, "indexed", add.scope.user_id, add.scope.project_id, add.kind, latency_ms)
