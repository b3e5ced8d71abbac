"""Checks the native API's requests, and turns them into what the memory service takes."""

from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec

from serve_app.errors import InvalidRequest, RetentiveError, TooLarge
from serve_app.filters.grammar import AllOf, Equals, Filter
from serve_app.filters.parser import parse_filter
from serve_app.http.bodies import decode_object
from serve_app.kit.pacing import paced
from serve_app.kit.times import parse_period
from serve_app.memories.records import Reach, Scope
from serve_app.memories.schemas import KINDS, BatchRequest, IngestRequest, QueryRequest, ScopedRequest
from serve_app.memories.scope_ids import clean_scope_id, optional_scope_id
from serve_app.settings import Settings
from serve_app.shard.messages import Add, Search
from serve_app.tenants.schemas import Caller

Choice = TypeVar("Choice", bound=str)
FORGET_PARAMETERS = ("memory_id", "user_id", "project_id", "org_id")
_ENTITY_FIELDS = ("agent_id", "app_id", "run_id")
# Escapes make JSON at most six times longer than its compact form.
_MAX_ESCAPE_GROWTH = 6


def to_add(body: IngestRequest, caller: Caller, settings: Settings) -> Add:
    _check_text("text", body.text, settings.max_text_chars)
    try:
        timestamp_us = None if body.timestamp is None else parse_period(body.timestamp)[0]
    except ValueError as error:
        raise InvalidRequest(f"`timestamp` {error}.") from None
    return Add(
        _scope(body, caller),
        body.text,
        choose("kind", body.kind, KINDS),
        _metadata_json(body.metadata, settings),
        optional_scope_id("agent_id", body.agent_id),
        optional_scope_id("app_id", body.app_id),
        optional_scope_id("run_id", body.run_id),
        timestamp_us,
    )


async def to_adds(body: BatchRequest, caller: Caller, settings: Settings) -> list[Add]:
    if not 1 <= len(body.memories) <= settings.max_batch_memories:
        raise InvalidRequest(f"`memories` must hold 1 to {settings.max_batch_memories:,} items.")
    if sum(len(memory.text) for memory in body.memories) > settings.max_batch_chars:
        raise TooLarge(f"The `text` of a batch may total {settings.max_batch_chars:,} characters; split it.")
    adds = []
    async for place, memory in paced(enumerate(body.memories)):
        try:
            adds.append(to_add(memory, caller, settings))
        except RetentiveError as error:
            raise type(error)(f"In `memories[{place}]`: {error.detail}") from None
    return adds


def to_search(body: QueryRequest, caller: Caller, settings: Settings) -> Search:
    _check_text("query", body.query, settings.max_query_chars)
    conditions: list[Filter] = [
        Equals(field, [clean_scope_id(field, value)])
        for field in _ENTITY_FIELDS
        if (value := getattr(body, field)) is not None
    ]
    if len(body.filters) > settings.max_filter_bytes:
        raise TooLarge(f"`filters` is larger than {settings.max_filter_bytes:,} bytes.")
    if filters := decode_object("filters", body.filters, settings.max_nesting):
        conditions.append(parse_filter(filters, settings))
    return Search(_scope(body, caller), body.query, body.top_k or 5, AllOf(conditions) if conditions else None)


def to_forget(query_string: bytes, caller: Caller) -> tuple[Reach, str | None]:
    """What a forget may reach, and its `memory_id`. Anything doubtful is refused, never widened."""
    try:
        pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        raise InvalidRequest("The query string is not valid UTF-8.") from None
    given: dict[str, str] = {}
    for name, value in pairs:
        if name not in FORGET_PARAMETERS:
            raise InvalidRequest(f"Unknown parameter `{name[:80]}`; forget takes {', '.join(FORGET_PARAMETERS)}.")
        if name in given:
            raise InvalidRequest(f"`{name}` is given more than once.")
        given[name] = clean_scope_id(name, value)
    memory_id, user_id = given.get("memory_id"), given.get("user_id")
    if memory_id is None and user_id is None:
        raise InvalidRequest("Give `memory_id`, `user_id` or both in the query string.")
    return caller.reach(given.get("org_id"), given.get("project_id"), user_id), memory_id


def choose(field: str, value: str | None, choices: tuple[Choice, ...]) -> Choice:
    """The choice that `value` names, in any letter case; the first if it is `None`."""
    for choice in choices:
        if value is None or value.strip().lower() == choice:
            return choice
    raise InvalidRequest(f"`{field}` must be one of {', '.join(choices)}.")


def _scope(body: ScopedRequest, caller: Caller) -> Scope:
    user_id = optional_scope_id("user_id", body.user_id) or caller.user_id
    if user_id is None:
        raise InvalidRequest("`user_id` is required.")
    org_id, project_id = (
        optional_scope_id("org_id", body.org_id),
        optional_scope_id("project_id", body.project_id),
    )
    return caller.scope(org_id, project_id, user_id)


def _check_text(field: str, text: str, max_chars: int) -> None:
    if len(text) > max_chars:
        raise InvalidRequest(f"`{field}` is longer than {max_chars:,} characters.")
    if not text or text.isspace():
        raise InvalidRequest(f"`{field}` must not be blank.")


def _metadata_json(raw: msgspec.Raw, settings: Settings) -> str:
    limit = settings.max_metadata_bytes
    if len(raw) <= limit * _MAX_ESCAPE_GROWTH:
        compact = msgspec.json.encode(decode_object("metadata", raw, settings.max_nesting))
        if len(compact) <= limit:
            return compact.decode()
    raise InvalidRequest(f"`metadata` is larger than {limit:,} bytes.")
