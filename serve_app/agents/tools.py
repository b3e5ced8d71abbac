"""What a tool is, and how its arguments are read."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar, get_type_hints

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from serve_app.agents.visit import Visit
from serve_app.errors import InvalidRequest, invalid_field
from serve_app.mem0.options import CLIENT_EXTRAS
from serve_app.records.memory import ENTITY_FIELDS
from serve_app.records.scope_ids import clean_scope_id

Effect = Literal["reads", "adds", "destroys"]
UserId = Annotated[str | UnsetType, Meta(description="Leave out, unless you mean another user's memories.")]
MAX_OBJECT_CHARS = 2**17
Count = Annotated[int, Meta(ge=1, le=100)]
PageNumber = Annotated[int, Meta(ge=1)]

_IGNORED = (*CLIENT_EXTRAS, "rerank")
"""Mem0's tools take these, and none of them says which memories are meant."""
_OBJECTS = ("metadata", "filters")


class Arguments(Struct, kw_only=True):
    def entity_ids(self) -> dict[str, str]:
        given = {entity: getattr(self, entity, UNSET) for entity in ENTITY_FIELDS}
        return {entity: clean_scope_id(entity, name) for entity, name in given.items() if name is not UNSET}


class Entities(Arguments, kw_only=True):
    user_id: UserId = UNSET
    agent_id: str | UnsetType = UNSET
    app_id: str | UnsetType = UNSET
    run_id: str | UnsetType = UNSET


Shape = TypeVar("Shape", bound=Arguments)
Handler = Callable[[Visit, Shape], Awaitable[object]]


@dataclass(frozen=True)
class Tool(Generic[Shape]):
    name: str
    description: str
    effect: Effect
    shape: type[Shape]
    handler: Handler[Shape]

    def schema(self) -> dict[str, Any]:
        described = msgspec.json.schema(self.shape)["$defs"][self.shape.__name__]
        return {name: described[name] for name in ("type", "properties", "required")}

    async def call(self, visit: Visit, arguments: dict[str, Any]) -> object:
        return await self.handler(visit, self._read(arguments))

    def _read(self, arguments: dict[str, Any]) -> Shape:
        """A misspelt argument is refused: ignoring it could store, show or delete in another scope."""
        known = self.shape.__struct_fields__
        for name in arguments:
            if name not in known and name not in _IGNORED:
                raise InvalidRequest(f"Unknown argument `{name[:80]}`; {self.name} takes {', '.join(known) or 'none'}.")
        given = {name: _as_meant(name, value) for name, value in arguments.items() if value is not None}
        try:
            return msgspec.convert(given, self.shape, strict=False)
        except msgspec.ValidationError as error:
            raise invalid_field(error) from None


def tool(effect: Effect) -> Callable[[Handler[Shape]], Tool[Shape]]:
    """The function gives the tool its name, its docstring the description, and `given` the arguments."""

    def describe(handler: Handler[Shape]) -> Tool[Shape]:
        description = " ".join((inspect.getdoc(handler) or "").split())
        return Tool(handler.__name__, description, effect, get_type_hints(handler)["given"], handler)

    return describe


def _as_meant(name: str, value: object) -> object:
    """Models send ids as numbers, and objects as JSON text."""
    if name.endswith("_id") and type(value) is int:
        return str(value)
    if name in _OBJECTS and isinstance(value, str) and len(value) <= MAX_OBJECT_CHARS:
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value)
    return value
