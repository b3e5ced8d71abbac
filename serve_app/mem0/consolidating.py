"""The route that merges duplicates."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct

from serve_app.filters.grammar import View
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.mem0.options import Filtered, from_body_and_query
from serve_app.mem0.scoping import condition_of, named_reach
from serve_app.memories.selection import select
from serve_app.services import Services

DEFAULT_SIMILARITY = 0.92


class ConsolidateRequest(Filtered, kw_only=True):
    similarity_threshold: Annotated[float, Meta(ge=0, le=1)] | None = DEFAULT_SIMILARITY


class Consolidated(Struct):
    user_id: str | None
    agent_id: str | None
    consolidated_count: int
    remaining_count: int
    status: str = "completed"


def add_consolidating_routes(router: APIRouter, services: Services) -> None:
    memories, settings = services.memories, services.settings

    @router.post("/v1/memories/consolidate", **documented(Consolidated, ConsolidateRequest))
    async def consolidate(request: Request) -> Response:
        """Hide each memory that a newer one repeats in nearly the same words."""
        call = call_of(request)
        body = from_body_and_query(call, ConsolidateRequest)
        selection = select(call.caller, await named_reach(call, body, services), View(condition_of(body, settings)))
        threshold = DEFAULT_SIMILARITY if body.similarity_threshold is None else body.similarity_threshold
        counts, ids = await memories.consolidate(call.caller, selection, threshold), body.entity_ids(wildcards=True)
        return json_response(Consolidated(ids.get("user_id"), ids.get("agent_id"), *counts))
