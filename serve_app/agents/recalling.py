"""The tools that find memories."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Raw, UnsetType

from serve_app.agents.naming import OneMemory, find_memory
from serve_app.agents.results import Memories, ShownMemory
from serve_app.agents.tools import Count, Entities, PageNumber, tool
from serve_app.agents.visit import Visit
from serve_app.filters.analysis import tests_in
from serve_app.http.values import filters_of
from serve_app.records.memory import ENTITY_FIELDS

_FILTERS = 'Metadata or fields to match, such as {"area": "auth", "created_at": {"gte": "2026-01-01"}}; AND, OR, NOT.'


class Narrowed(Entities, kw_only=True):
    filters: Annotated[dict[str, Any] | UnsetType, Meta(description=_FILTERS)] = UNSET


class Search(Narrowed, kw_only=True):
    query: Annotated[str, Meta(description="A question or topic, in plain words.")]
    limit: Count = 10
    top_k: Annotated[Count | UnsetType, Meta(description="The same as `limit`.")] = UNSET
    threshold: Annotated[float, Meta(ge=0, le=1, description="The lowest score to return.")] = 0


class Listing(Narrowed, kw_only=True):
    page: PageNumber = 1
    page_size: Count = 50
    limit: Annotated[Count | UnsetType, Meta(description="The same as `page_size`.")] = UNSET


@tool("reads")
async def search_memories(visit: Visit, given: Search) -> Memories:
    """Recall what earlier sessions stored, by meaning and keyword, best first. Use it at the start of a task, before a
    design choice, and when the user refers to something from before. A low `score` means that it may be unrelated."""
    ids = _ids(visit, given)
    asked = {"query": given.query, "top_k": given.top_k or given.limit, "threshold": given.threshold}
    body = {**ids, **asked, "filters": given.filters or None}
    return (await visit.ask("POST /v2/memories/search", Memories, body)).brief(ids)


@tool("reads")
async def get_memories(visit: Visit, given: Listing) -> Memories:
    """List memories, newest first, with their total `count`. For an overview; to answer a question, use
    search_memories."""
    ids = _ids(visit, given)
    body = {**ids, "page": given.page, "page_size": given.limit or given.page_size, "filters": given.filters or None}
    return (await visit.ask("POST /v2/memories", Memories, body)).brief(ids)


@tool("reads")
async def get_memory(visit: Visit, given: OneMemory) -> ShownMemory:
    """Read one memory in full, such as one that a search or list marked `truncated`."""
    parts = {"memory_id": (await find_memory(visit, given)).id}
    return await visit.ask("GET /v1/memories/{memory_id}", ShownMemory, parts=parts)


def _ids(visit: Visit, given: Narrowed) -> dict[str, str]:
    """Mem0's tools name their entities in `filters`."""
    conditions = filters_of(Raw(msgspec.json.encode(given.filters or None)), visit.host.services.settings)
    tests = (test for condition in conditions for test, wanted in tests_in(condition) if wanted)
    return visit.completed(given.entity_ids(), [test.field for test in tests if test.field in ENTITY_FIELDS])
