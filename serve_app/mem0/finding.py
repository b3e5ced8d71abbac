"""Mem0's search, list, get and history."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Meta, Raw, Struct

from serve_app.errors import InvalidRequest
from serve_app.filters.analysis import tests_in
from serve_app.filters.grammar import CURRENT, FLAGGED, Contains, During, Equals, Filter, Not, Present, View
from serve_app.http import values
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of, path_part
from serve_app.http.openapi import documented
from serve_app.http.streaming import ARRAY, json_stream
from serve_app.kit.pacing import mapped
from serve_app.kit.times import EARLIEST_US, LATEST_US, as_datetime
from serve_app.mem0.options import REACH_FIELDS, Paged, Scoped, from_body_and_query, from_query
from serve_app.mem0.paging import PageBody, Paging, cursor_of, position_of
from serve_app.mem0.scoping import condition_of, named_reach, project_reach
from serve_app.mem0.wire import MemoryBody, Turn, memory_body, only_fields, turns_of, wants_bare_array, whole_memory
from serve_app.memories.schemas import JsonObject
from serve_app.memories.selection import Selection, select
from serve_app.messages.banks import Asked, Revision
from serve_app.records.memory import ENTITY_FIELDS, Hit, Memory, Record
from serve_app.services import Services

DEFAULT_TOP_K = 10
V3_THRESHOLD = 0.1
MAX_KEYWORDS_CHARS = 1_000_000


class ListRequest(Paged, kw_only=True):
    categories: list[str] | str | None = None
    keywords: Annotated[str, Meta(max_length=MAX_KEYWORDS_CHARS)] | None = None
    start_date: float | str | None = None
    end_date: float | str | None = None
    flagged: Annotated[bool | None, Meta(description="With negative feedback, or without.")] = None
    show_expired: bool | None = None
    include_merged: bool | None = None
    latest_only: Annotated[bool | None, Meta(description="Leave out superseded facts.")] = None
    fields: Annotated[list[str], Meta(max_length=100)] | None = None
    output_format: str | None = None
    cursor: str | None = None


_LIST_PARAMETERS = ListRequest.__struct_fields__
_PAGE_PARAMETERS = ("page", "page_size", "cursor")


class SearchRequest(ListRequest, kw_only=True):
    query: str
    explain: bool | None = None
    reference_date: float | str | None = None
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None


class Found(Struct):
    results: Sequence[MemoryBody]
    relations: tuple[()] = ()


class HistoryEntry(Struct):
    id: str
    memory_id: str
    event: str
    old_memory: str | None
    new_memory: str | None
    input: list[Turn]
    user_id: str | None
    session_id: str | None
    categories: tuple[str, ...]
    metadata: JsonObject
    created_at: datetime
    updated_at: datetime


def add_finding_routes(router: APIRouter, services: Services) -> None:
    reader, settings = services.reader, services.settings

    @router.post("/v1/memories/search", **documented(Found, SearchRequest))
    @router.post("/v2/memories/search", **documented(Found, SearchRequest))
    @router.post("/v3/memories/search", **documented(Found, SearchRequest))
    async def search(request: Request) -> Response:
        """Find memories by meaning and keyword, best first."""
        call = call_of(request)
        body, is_v3 = call.decode_loosely(SearchRequest), call.path.startswith("/v3/")
        query, top_k = values.checked_text("query", body.query, settings.max_query_chars), body.top_k or body.limit
        if top_k and top_k > settings.max_page_size:
            raise InvalidRequest(f"`top_k` may be at most {settings.max_page_size:,}.")
        threshold = (V3_THRESHOLD if is_v3 else 0) if body.threshold is None else body.threshold
        reference_us = values.instant_us("reference_date", body.reference_date)
        asked = Asked(query, top_k or DEFAULT_TOP_K, bool(body.explain), reference_us)
        hits = await reader.search(await _selection(call, body, services), asked)
        results = [only_fields(_scored(hit, is_v3), body.fields) for hit in hits if hit.score >= threshold]
        return json_response(
            results if wants_bare_array(call, body.output_format) else {"results": results, "relations": ()}
        )

    @router.get("/v1/memories", **documented(PageBody[MemoryBody], parameters=_LIST_PARAMETERS))
    @router.post("/v2/memories", **documented(PageBody[MemoryBody], ListRequest, parameters=_PAGE_PARAMETERS))
    @router.post("/v3/memories", **documented(PageBody[MemoryBody], ListRequest, parameters=_PAGE_PARAMETERS))
    async def list_memories(request: Request) -> Response:
        """Newest first."""
        call = call_of(request)
        options = from_body_and_query(call, ListRequest)
        selection, paging = await _selection(call, options, services), Paging.of(options, settings)

        async def shown(records: list[Record]) -> Sequence[object]:
            bodies = await mapped(lambda record: memory_body(record.scope.user_id, record.memory), records)
            return await mapped(partial(only_fields, fields=options.fields), bodies) if options.fields else bodies

        async def everything() -> AsyncIterator[Sequence[object]]:
            async for records in reader.all_pages(selection):
                yield await shown(records)

        unpaged = not options.asks_for_a_page() and not call.path.startswith("/v3/")
        bare = wants_bare_array(call, options.output_format) and (unpaged or options.output_format == "v1.0")
        if unpaged and (bare or call.has_mem0_header) and not (options.limit or options.top_k):
            return await json_stream(ARRAY if bare else {"results": ARRAY, "relations": ()}, everything())
        before = position_of(options.cursor) if options.cursor else None
        page = await reader.page(selection, paging.size, 0 if before else paging.offset, before)
        results = await shown(page.records)
        following = page.last and paging.link(request, 1, cursor=cursor_of(page.last))
        previous = paging.link(request, -1) if paging.number > 1 else None
        return json_response(results if bare else PageBody(page.total, following, previous, results))

    @router.get("/v1/memories/{memory_id}", **documented(MemoryBody, parameters=REACH_FIELDS))
    async def get(request: Request) -> Response:
        """One memory, even if it is expired or merged."""
        call = call_of(request)
        reach = await named_reach(call, from_query(call, Scoped), services)
        return json_response(whole_memory(await reader.get(reach, path_part(request, "memory_id"))))

    @router.get("/v1/memories/{memory_id}/history", **documented(list[HistoryEntry], parameters=REACH_FIELDS))
    async def history(request: Request) -> Response:
        """Oldest first. Of a deleted memory, only the events and their times remain."""
        call, memory_id = call_of(request), path_part(request, "memory_id")
        revisions = await reader.history(await named_reach(call, from_query(call, Scoped), services), memory_id)
        earlier = [None, *(revision.after for revision in revisions)]
        return json_response([_entry(memory_id, *pair) for pair in zip(revisions, earlier, strict=False)])


async def _selection(call: Call, options: ListRequest, services: Services) -> Selection:
    reach = await project_reach(call, options, services)
    condition = condition_of(options, services.settings, *_narrowing(options), *[CURRENT] * bool(options.latest_only))
    names_an_entity = condition and any(test.field in ENTITY_FIELDS for test, _ in tests_in(condition))
    if call.path.startswith("/v3/") and reach.user_id is None and not names_an_entity:
        raise InvalidRequest("`filters` must have at least one of `user_id`, `agent_id`, `app_id` and `run_id`.")
    view = View(condition, bool(options.show_expired), bool(options.include_merged))
    return select(call.caller, reach, view, as_mem0_does=call.from_mem0_client)


def _narrowing(options: ListRequest) -> list[Filter]:
    conditions: list[Filter] = []
    if options.categories:
        conditions.append(Equals("categories", list(values.category_names("categories", options.categories))))
    if options.keywords:
        conditions.append(Contains("text", options.keywords, ignore_case=True))
    if options.start_date is not None or options.end_date is not None:
        first = EARLIEST_US if options.start_date is None else values.period_of("start_date", options.start_date)[0]
        last = LATEST_US if options.end_date is None else values.period_of("end_date", options.end_date)[1]
        conditions.append(During("created_at", [(first, last)]))
    if options.flagged is not None:
        conditions.append(Present(FLAGGED) if options.flagged else Not(Present(FLAGGED)))
    return conditions


def _scored(hit: Hit, with_breakdown: bool) -> MemoryBody:
    body = memory_body(hit.user_id, hit.memory)
    body.score, body.signals = hit.score, UNSET if hit.signals is None else hit.signals
    if with_breakdown:
        body.score_breakdown = {"semantic": max(hit.meaning, 0.0), "bm25": min(hit.keywords, 1.0), "entity": 0.0}
    return body


def _entry(memory_id: str, revision: Revision, before: Memory | None) -> HistoryEntry:
    after, at = revision.after, as_datetime(revision.created_us)
    return HistoryEntry(
        id=f"hist_{revision.created_us:x}{memory_id[-8:]}",
        memory_id=memory_id,
        event=revision.event,
        old_memory=before.text if before and after else None,
        new_memory=after.text if after else None,
        input=turns_of(after) if after else [],
        user_id=revision.scope.user_id or None,
        session_id=after.run_id if after else None,
        categories=after.traits.categories if after else (),
        metadata=Raw(after.metadata_json if after else "{}"),
        created_at=at,
        updated_at=at,
    )
