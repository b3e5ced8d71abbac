"""Mem0's add."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Raw, Struct, field
from msgspec.structs import replace

from serve_app.errors import InvalidRequest, needs_extraction_model
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of
from serve_app.http.openapi import documented
from serve_app.http.services import Services
from serve_app.mem0.options import SPELLINGS, Scoped, add_entity_id
from serve_app.mem0.scoping import default_categories, project_reach
from serve_app.mem0.turns import Messages, pick_memories
from serve_app.mem0.wire import MemoryBody, event_name, memory_body, wants_bare_array
from serve_app.memories import values
from serve_app.memories.records import TAG_FIELDS, Traits
from serve_app.memories.schemas import JsonObject
from serve_app.memories.scope_ids import clean_scope_id
from serve_app.settings import Settings
from serve_app.shard.changes import Add

_ENTITY_OF = {name: entity for entity, names in SPELLINGS.items() for name in names}


class AddRequest(Scoped, kw_only=True):
    messages: Messages | None = None
    text: str | None = None
    filters: Annotated[JsonObject, Meta(description="Entity ids, and nothing else.")] = field(default_factory=Raw)
    metadata: JsonObject = field(default_factory=Raw)
    categories: list[str] | str | None = None
    custom_categories: values.CategoryList | None = None
    infer: bool | None = None
    immutable: bool | None = None
    expiration_date: str | None = None
    timestamp: float | str | None = None
    output_format: str | None = None
    includes: Any = None
    excludes: Any = None
    custom_instructions: Any = None
    agent_custom_instructions: Any = None


class Added(Struct):
    results: list[MemoryBody]
    event_id: str
    status: str = "SUCCEEDED"
    message: str = "Memories stored."
    extraction: str = "verbatim"
    relations: tuple[()] = ()


def add_adding_routes(router: APIRouter, services: Services) -> None:
    @router.post("/v1/memories", **documented(Added, AddRequest))
    @router.post("/v3/memories/add", **documented(Added, AddRequest))
    async def add(request: Request) -> Response:
        """Store a conversation's turns, or one text. Once this answers, the next search finds them."""
        call = call_of(request)
        body = call.decode_loosely(AddRequest)
        adds = await _to_adds(call, body, services)
        categories = values.taxonomy_of(body.custom_categories) or default_categories(call)
        written = await services.memories.write(call.caller, adds, categories=categories, echo=True)
        memories = {done.memory_id: done.memory for done in written.done if done.memory}
        results = [memory_body(adds[0].scope.user_id, memory) for memory in memories.values()]
        event_id, bare = event_name(written.event_id), wants_bare_array(call, body.output_format)
        for result in results:
            result.event, result.data = "ADD", {"memory": result.memory}
            if bare:
                result.event_id, result.status = event_id, "SUCCEEDED"
        return json_response(results if bare else Added(results, event_id))


async def _to_adds(call: Call, body: AddRequest, services: Services) -> list[Add]:
    settings, infer = services.settings, body.infer is not False
    steering = ("custom_instructions", "agent_custom_instructions") if infer else ()
    for option in ("includes", "excludes", *steering):
        if getattr(body, option):
            raise needs_extraction_model(option)
    ids = body.entity_ids()
    _gather_ids(values.filter_object("filters", body.filters, settings), ids)
    reach = await project_reach(call, replace(body, user_id=ids.get("user_id")), services)
    if not ids and reach.user_id is None:
        raise InvalidRequest("Give at least one of `user_id`, `agent_id`, `app_id` and `run_id`.")
    traits = Traits(
        values.category_names("categories", body.categories),
        expires_us=values.expiry_us(body.expiration_date),
        immutable=bool(body.immutable),
        inferred=infer,
    )
    agent_id, app_id, run_id = map(ids.get, TAG_FIELDS)
    metadata_json, timestamp_us = (
        values.metadata_json(body.metadata, settings),
        values.instant_us("timestamp", body.timestamp),
    )
    template = Add(reach.scope(), "", "memory", metadata_json, agent_id, app_id, run_id, timestamp_us, traits)
    return _filled(template, body, settings)


def _filled(template: Add, body: AddRequest, settings: Settings) -> list[Add]:
    if body.text is not None and not body.messages:
        return [replace(template, text=values.checked_text("text", body.text, settings.max_turn_chars))]
    if body.messages is None or body.text:
        raise InvalidRequest("Give either `messages` or `text`.")
    picked = pick_memories(body.messages, template.traits.inferred, settings)
    if len(picked) * len(template.metadata_json) > settings.max_body_bytes:
        raise InvalidRequest("Each turn stores its own copy of `metadata`, which is too large for so many; split them.")
    return [
        replace(
            template,
            text=text,
            turn=turn,
            traits=replace(template.traits, role=role, name=name, before=before, after=after),
        )
        for role, name, text, turn, before, after in picked
    ]


def _gather_ids(filters: object, ids: dict[str, str]) -> None:
    """One client's typed options can give the ids nowhere else."""
    if not isinstance(filters, dict):
        raise InvalidRequest("Each item under AND in `filters` must be an object.")
    for name, value in filters.items():
        if name == "AND" and isinstance(value, list):
            for part in value:
                _gather_ids(part, ids)
        elif name not in _ENTITY_OF:
            raise InvalidRequest(f"On an add, `filters` takes entity ids alone, and not `{name[:80]}`.")
        elif value is not None:
            add_entity_id(ids, _ENTITY_OF[name], clean_scope_id(f"filters.{name}", value))
