"""Mem0's add."""

from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field
from msgspec.structs import replace

from serve_app.errors import InvalidRequest, needs_extraction_model
from serve_app.governance.steering import MAX_INSTRUCTION_CHARS, Instruction, Steering, text_of
from serve_app.http import values
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of
from serve_app.http.openapi import documented
from serve_app.mem0.options import SPELLINGS, Scoped, add_entity_id
from serve_app.mem0.scoping import default_categories, project_reach
from serve_app.mem0.turns import Messages, pick_memories, turns_as_adds
from serve_app.mem0.wire import MemoryBody, event_name, memory_body, wants_bare_array
from serve_app.memories.schemas import JsonObject
from serve_app.records.changes import Add
from serve_app.records.memory import TAG_FIELDS, Memory, Traits
from serve_app.records.scope_ids import clean_scope_id
from serve_app.services import Services
from serve_app.settings import Settings

_ENTITY_OF = {name: entity for entity, names in SPELLINGS.items() for name in names}
_STEERING_OPTIONS = ("custom_instructions", "agent_custom_instructions", "includes", "excludes")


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
    async_mode: Annotated[bool | None, Meta(description="Do not wait for extraction. On v3, that is the default.")] = (
        None
    )
    includes: Instruction = None
    excludes: Instruction = None
    custom_instructions: Instruction = None
    agent_custom_instructions: Instruction = None


class Added(Struct):
    results: list[MemoryBody]
    event_id: str
    status: str = "SUCCEEDED"
    message: str = "Memories stored."
    extraction: str = "verbatim"
    relations: tuple[()] = ()
    error: str | UnsetType = UNSET


def add_adding_routes(router: APIRouter, services: Services) -> None:
    @router.post("/v1/memories", **documented(Added, AddRequest))
    @router.post("/v3/memories/add", **documented(Added, AddRequest))
    async def add(request: Request) -> Response:
        """Store a conversation's turns, or one text. Once this answers, the next search finds them."""
        call = call_of(request)
        body = call.decode_loosely(AddRequest)
        added = await add_memories(call, body, services)
        if not wants_bare_array(call, body.output_format):
            return json_response(added)
        for result in added.results:
            result.event_id, result.status = added.event_id, added.status
        return json_response(added.results)


async def add_memories(call: Call, body: AddRequest, services: Services) -> Added:
    adds = await _to_adds(call, body, services)
    scope, steering = adds[0].scope, await _steering(call, body, adds[0], services)
    categories = values.taxonomy_of(body.custom_categories) or default_categories(call)
    written = await services.extractor.add(call.caller, adds, steering, categories=categories)
    turns = {done.memory_id: done.memory for done in written.done if done.memory}
    added = Added(_results(scope.user_id, turns.values()), event_name(written.event_id))
    if not (steering and written.event_id):
        return added
    waits = not call.path.startswith("/v3/") if body.async_mode is None else not body.async_mode
    event = await services.extractor.outcome_of(call.caller, written.event_id) if waits else None
    if event is None:
        return replace(
            added, status="PENDING", message="The turns are stored; facts are being drawn.", extraction="llm"
        )
    records = await services.reader.fetch(scope.reach(), event.memory_ids)
    added.results = _results(scope.user_id, (record.memory for record in records))
    if event.error:
        return replace(added, status="FAILED", message=event.error, error=event.error)
    return replace(added, extraction="llm")


def _results(user_id: str, memories: Iterable[Memory]) -> list[MemoryBody]:
    results = [memory_body(user_id, memory) for memory in memories]
    for result in results:
        result.event, result.data = "ADD", {"memory": result.memory}
    return results


async def _steering(call: Call, body: AddRequest, add: Add, services: Services) -> Steering | None:
    """`None` if the turns are to stay verbatim."""
    given = {option: text_of(getattr(body, option)) for option in _STEERING_OPTIONS}
    for option, text in given.items():
        # A list of them is joined, and so gets past the bound on a string.
        if len(text) > MAX_INSTRUCTION_CHARS:
            raise InvalidRequest(f"`{option}` is longer than {MAX_INSTRUCTION_CHARS:,} characters.")
    if body.infer is False:
        if given["includes"] or given["excludes"]:
            raise InvalidRequest(
                "`includes` and `excludes` steer an extraction model (RETENTIVE_EXTRACTION_MODEL), "
                "which `infer: false` turns off."
            )
        return None
    steering = await services.extractor.steering_for(call.caller, add, Steering(*given.values()))
    for option, text in given.items():
        if text and not steering:
            raise needs_extraction_model(option)
    return steering


async def _to_adds(call: Call, body: AddRequest, services: Services) -> list[Add]:
    settings, infer = services.settings, body.infer is not False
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
    return turns_as_adds(template, picked)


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
