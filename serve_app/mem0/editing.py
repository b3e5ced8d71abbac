"""Mem0's update and batch update."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field

from serve_app.errors import InvalidRequest, item_faults
from serve_app.http import values
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of, path_part
from serve_app.http.openapi import documented
from serve_app.kit.pacing import paced
from serve_app.mem0.options import Scoped, from_body_and_query
from serve_app.mem0.scoping import default_categories, named_reach
from serve_app.mem0.wire import MemoryBody, event_name, whole_memory
from serve_app.memories.schemas import JsonObject
from serve_app.memories.service import UNPLACED, Written
from serve_app.records.changes import Edit
from serve_app.records.memory import ENTITY_FIELDS, Reach, Record
from serve_app.records.rows import EventType
from serve_app.services import Services
from serve_app.settings import Settings


class UpdateRequest(Scoped, kw_only=True):
    text: str | None = None
    memory: Annotated[str | None, Meta(description="The same as `text`.")] = None
    metadata: Annotated[JsonObject, Meta(description="Replaces what was there.")] = field(default_factory=Raw)
    timestamp: float | str | None = None
    expiration_date: str | UnsetType | None = UNSET
    categories: list[str] | str | None = None
    immutable: bool | None = None


class BatchItem(UpdateRequest, kw_only=True):
    memory_id: str | None = None
    memoryId: str | None = None
    id: str | None = None


class BatchUpdate(Scoped, kw_only=True):
    memories: list[BatchItem]


class BatchDone(Struct):
    message: str
    event_id: str


def add_editing_routes(router: APIRouter, services: Services) -> None:
    memories, settings = services.memories, services.settings

    async def edit(call: Call, reach: Reach, items: list[tuple[UpdateRequest, Edit]], event_type: EventType) -> Written:
        await _require_same_entities(reach, items, services)
        categories = default_categories(call)
        edits, echo = [edit for _, edit in items], event_type == "UPDATE"
        return await memories.write_by_id(call.caller, reach, edits, event_type, categories=categories, echo=echo)

    @router.put("/v1/memories/{memory_id}", **documented(MemoryBody, UpdateRequest))
    async def update(request: Request) -> Response:
        """Changes the fields that are given, and keeps the id."""
        call = call_of(request)
        body = from_body_and_query(call, UpdateRequest)
        item = body, _to_edit(path_part(request, "memory_id"), body, settings)
        _, [scope], [done] = await edit(call, await named_reach(call, body, services), [item], "UPDATE")
        assert done.memory
        return json_response(whole_memory(Record(scope, done.memory)))

    @router.put("/v1/batch", **documented(BatchDone, BatchUpdate))
    async def update_batch(request: Request) -> Response:
        """Update memories of any users: all of them, or none."""
        call = call_of(request)
        body, items = call.decode_loosely(BatchUpdate), []
        chars = sum(len(item.text or item.memory or "") for item in body.memories)
        values.check_batch("memories", len(body.memories), chars, settings)
        async for place, item in paced(enumerate(body.memories)):
            with item_faults("memories", place):
                if not (memory_id := item.memory_id or item.memoryId or item.id):
                    raise InvalidRequest("`memory_id` is required.")
                items.append((item, _to_edit(memory_id, item, settings)))
        written = await edit(call, await named_reach(call, body, services), list(items), "BATCH_UPDATE")
        return json_response(BatchDone(f"Successfully updated {len(items)} memories", event_name(written.event_id)))


def _to_edit(memory_id: str, body: UpdateRequest, settings: Settings) -> Edit:
    text = body.memory if body.text is None else body.text
    expiry = None if body.expiration_date is UNSET else values.expiry_us(body.expiration_date)
    edit = Edit(
        UNPLACED,
        memory_id,
        None if text is None else values.checked_text("text", text, settings.max_turn_chars),
        None if bytes(body.metadata) in (b"", b"null") else values.metadata_json(body.metadata, settings),
        values.instant_us("timestamp", body.timestamp),
        None if body.categories is None else values.category_names("categories", body.categories),
        "never" if body.expiration_date is None else expiry,
        bool(body.immutable),
    )
    if edit == Edit(UNPLACED, memory_id):
        raise InvalidRequest(
            "Give at least one of `text`, `metadata`, `timestamp`, `expiration_date` and `categories`."
        )
    return edit


async def _require_same_entities(reach: Reach, items: list[tuple[UpdateRequest, Edit]], services: Services) -> None:
    """An update cannot move a memory, and must not seem to have."""
    named = {edit.memory_id: ids for body, edit in items if (ids := body.entity_ids())}
    for record in await services.reader.fetch(reach, list(named)):
        stored = dict(zip(ENTITY_FIELDS, (record.scope.user_id, *record.memory.tags), strict=True))
        for entity, given in named[record.memory.id].items():
            if given != stored[entity]:
                raise InvalidRequest(
                    f"The memory {record.memory.id} has another `{entity}`, which no update can change."
                )
