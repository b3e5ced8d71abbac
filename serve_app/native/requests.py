"""Checks the native API's requests, and turns them into what the memory service takes."""

from collections.abc import Awaitable

from serve_app.errors import item_faults
from serve_app.filters.grammar import AllOf, Equals, Filter, View
from serve_app.http.values import check_batch, checked_text, choose, filters_of, instant_us, metadata_json
from serve_app.kit.pacing import paced
from serve_app.memories.schemas import KINDS, BatchRequest, IngestRequest, QueryRequest, ScopedRequest
from serve_app.memories.selection import Selection, select
from serve_app.records.callers import Caller
from serve_app.records.changes import Add
from serve_app.records.memory import TAG_FIELDS, Reach
from serve_app.records.scope_ids import clean_scope_id, optional_scope_id
from serve_app.services import Services


async def to_add(body: IngestRequest, caller: Caller, services: Services) -> Add:
    return Add(
        (await _one_bank(body, caller, services)).scope(),
        checked_text("text", body.text, services.settings.max_text_chars),
        choose("kind", body.kind, KINDS),
        metadata_json(body.metadata, services.settings),
        optional_scope_id("agent_id", body.agent_id),
        optional_scope_id("app_id", body.app_id),
        optional_scope_id("run_id", body.run_id),
        instant_us("timestamp", body.timestamp),
    )


async def to_adds(body: BatchRequest, caller: Caller, services: Services) -> list[Add]:
    check_batch("memories", len(body.memories), sum(len(memory.text) for memory in body.memories), services.settings)
    adds = []
    async for place, memory in paced(enumerate(body.memories)):
        with item_faults("memories", place):
            adds.append(await to_add(memory, caller, services))
    return adds


async def to_selection(body: QueryRequest, caller: Caller, services: Services) -> Selection:
    conditions: list[Filter] = [
        Equals(field, [clean_scope_id(field, value)])
        for field in TAG_FIELDS
        if (value := getattr(body, field)) is not None
    ]
    conditions += filters_of(body.filters, services.settings)
    return select(caller, await _one_bank(body, caller, services), View(AllOf(conditions) if conditions else None))


def _one_bank(body: ScopedRequest, caller: Caller, services: Services) -> Awaitable[Reach]:
    return services.projects.users_bank(caller, body.org_id, body.project_id, body.user_id)
