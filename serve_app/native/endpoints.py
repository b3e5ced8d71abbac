"""The native (Blink) routes."""

from fastapi import APIRouter, Request, Response

from serve_app.chat.synthesis import synthesize
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.events import while_connected
from serve_app.http.openapi import documented
from serve_app.http.values import choose
from serve_app.memories.schemas import (
    MODES,
    BatchIngested,
    BatchRequest,
    Forgotten,
    Ingested,
    IngestRequest,
    QueryRequest,
    QueryResponse,
)
from serve_app.native import service as native
from serve_app.native.requests import to_adds
from serve_app.native.service import FORGET_PARAMETERS
from serve_app.records.changes import Add
from serve_app.services import Services


def add_native_routes(router: APIRouter, services: Services) -> None:
    memories = services.memories

    @router.post("/v1/blink/query", **documented(QueryResponse, QueryRequest))
    async def query(request: Request) -> Response:
        """Find a user's memories by meaning and keyword, best first."""
        call = call_of(request)
        body = call.decode(QueryRequest)
        mode = choose("mode", body.mode, MODES)
        scope, hits = await native.search(call.caller, body, services)
        results = list(map(native.result_of, hits))
        if mode == "retrieve":
            return json_response(QueryResponse(results, None, call.latency_ms()))
        answer, answer_mode, citations, error = await while_connected(
            request, synthesize(call.caller, scope, body.query, hits, services)
        )
        return json_response(QueryResponse(results, answer, call.latency_ms(), answer_mode, citations, error))

    @router.post("/v1/blink/ingest", **documented(Ingested, IngestRequest))
    async def ingest(request: Request) -> Response:
        """Store a memory. Once this answers, it is durable and the next search finds it."""
        call = call_of(request)
        stored = await native.ingest(call.caller, call.decode(IngestRequest), services)
        return json_response(_ingested(*stored, call.latency_ms()))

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
        return json_response(await native.forget(call.caller, call.delete_parameters(FORGET_PARAMETERS), services))


def _ingested(memory_id: str, add: Add, latency_ms: float) -> Ingested:
    return Ingested(memory_id, "indexed", add.scope.user_id, add.scope.project_id, add.kind, latency_ms)
