"""The options that many of Mem0's routes share, from a body or a query string."""

import ast
from collections.abc import Collection
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct, field

from serve_app.errors import InvalidRequest, invalid_field
from serve_app.http.call import Call
from serve_app.memories.schemas import JsonObject, ScopeId
from serve_app.records.memory import ENTITY_FIELDS
from serve_app.records.scope_ids import clean_scope_id

Options = TypeVar("Options", bound=Struct)

CLIENT_EXTRAS = ("source", "api_version", "version", "output_format", "enable_graph")
"""What the clients add to a delete, none of which says what to delete."""
ECHOED = ("org_id", "project_id", *CLIENT_EXTRAS)
"""On an org's or a project's routes, Python's client sends the ids in the path as parameters too."""
PLACE_FIELDS = ("org_id", "project_id", "org_name", "project_name")
REACH_FIELDS = ("org_id", "project_id", "user_id")
SPELLINGS = {
    "user_id": ("user_id", "userId"),
    "agent_id": ("agent_id", "agentId"),
    "app_id": ("app_id", "appId"),
    "run_id": ("run_id", "runId", "session_id"),
}
ID_FIELDS = tuple(name for field in ENTITY_FIELDS for name in SPELLINGS[field])
MAX_LITERAL_CHARS = 16_384
_OBJECTS = ("filters", "metadata")
_LISTS = ("categories", "fields")


class Scoped(Struct, kw_only=True):
    user_id: ScopeId = None
    agent_id: ScopeId = None
    app_id: ScopeId = None
    run_id: ScopeId = None
    org_id: ScopeId = None
    project_id: ScopeId = None
    # Were these ignored, a request would reach more than it meant to.
    userId: ScopeId = None
    agentId: ScopeId = None
    appId: ScopeId = None
    runId: ScopeId = None
    session_id: ScopeId = None
    org_name: str | None = None
    project_name: str | None = None

    def entity_ids(self, wildcards: bool = False) -> dict[str, str]:
        ids: dict[str, str] = {}
        for entity, names in SPELLINGS.items():
            for name in names:
                if (value := getattr(self, name)) is not None:
                    add_entity_id(ids, entity, "*" if wildcards and value == "*" else clean_scope_id(name, value))
        return ids


class Filtered(Scoped, kw_only=True):
    filters: JsonObject = field(default_factory=Raw)
    metadata: Annotated[JsonObject, Meta(description="A filter on metadata.")] = field(default_factory=Raw)


class Paged(Filtered, kw_only=True):
    page: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    page_size: Annotated[int, Meta(ge=1)] | None = None
    limit: Annotated[int, Meta(ge=1)] | None = None
    top_k: Annotated[int, Meta(ge=1)] | None = None

    def asks_for_a_page(self) -> bool:
        return self.page is not None or self.page_size is not None


def add_entity_id(ids: dict[str, str], entity: str, value: str) -> None:
    if ids.setdefault(entity, value) != value:
        raise InvalidRequest(f"`{entity}` is given twice, with different values.")


def from_query(call: Call, shape: type[Options]) -> Options:
    return _convert(call, call.parameters(), shape)


def from_body_and_query(call: Call, shape: type[Options]) -> Options:
    """The query string wins."""
    body, given = call.decode_loosely(shape), call.parameters()
    query = _convert(call, given, shape)
    return msgspec.structs.replace(
        body, **{name: getattr(query, name) for name in given if name in shape.__struct_fields__}
    )


def for_delete(call: Call, shape: type[Options], known: Collection[str], body: bool = False) -> Options:
    return _convert(call, call.delete_parameters(known, CLIENT_EXTRAS, body), shape)


def _convert(call: Call, given: dict[str, str], shape: type[Options]) -> Options:
    values: dict[str, Any] = dict(given)
    for name in given.keys() & _OBJECTS:
        values[name] = _object(name, given[name])
    for name in given.keys() & _LISTS:
        values[name] = [item for items in call.parameter_lists()[name] for item in items.split(",") if item]
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise invalid_field(error) from None


def _object(name: str, text: str) -> Raw:
    """Python's clients send a dictionary's `repr`, and JavaScript's send `[object Object]`."""
    try:
        try:
            value = msgspec.json.decode(text)
        except msgspec.DecodeError:
            value = ast.literal_eval(text) if len(text) <= MAX_LITERAL_CHARS else None
        if isinstance(value, dict):
            return Raw(msgspec.json.encode(value))
    except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
        pass
    raise InvalidRequest(f"`{name}` must be a JSON object; in JavaScript, pass it through JSON.stringify.")
