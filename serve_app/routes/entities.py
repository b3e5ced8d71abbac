"""The routes that list entities, and erase one."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from serve_app.entities.repository import ORDERS, TYPES, EntityQuery, StoredEntity, list_entities
from serve_app.errors import InvalidRequest
from serve_app.filters.grammar import Equals, View
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of, path_part
from serve_app.http.openapi import documented
from serve_app.http.values import choose
from serve_app.kit.times import as_datetime
from serve_app.mem0.options import PLACE_FIELDS, Paged, Scoped, for_delete, from_query
from serve_app.mem0.paging import PageBody, Paging
from serve_app.mem0.scoping import account_reach
from serve_app.mem0.wire import Erasure, event_name
from serve_app.memories.selection import select
from serve_app.records.scope_ids import clean_scope_id
from serve_app.services import Services


class EntityOptions(Paged):
    type: str | None = None
    search: Annotated[str, Meta(max_length=256, pattern=r"^[^\x00]*$")] = ""
    order: str | None = None


class Entity(Struct):
    id: str
    name: str
    type: str
    total_memories: int
    owner: None
    metadata: dict[str, str]
    created_at: datetime
    updated_at: datetime


def add_entity_routes(router: APIRouter, services: Services) -> None:
    async def entities(request: Request) -> Response:
        """All of them, unless a page is asked for."""
        call = call_of(request)
        options = from_query(call, EntityOptions)
        only_type = choose("type", options.type, TYPES) if options.type else None
        paging = Paging.of(options, services.settings) if options.asks_for_a_page() else None
        part = (paging.offset, paging.size) if paging else (0, None)
        query = EntityQuery(only_type, options.search.strip(), choose("order", options.order, ORDERS), *part)
        reach = await account_reach(call, options, services)
        totals, found = await services.desk.run(call.caller, list_entities, reach, query)
        count, results = totals[only_type] if only_type else sum(totals.values()), list(map(_entity, found))
        body = paging.body(request, count, results) if paging else PageBody(count, None, None, results)
        return json_response(asdict(body) | {f"total_{kind}s": total for kind, total in totals.items()})

    async def delete_entity(request: Request) -> Response:
        """Erases its memories with their history and feedback. The path must end in a slash."""
        call = call_of(request)
        if not call.had_final_slash:
            raise InvalidRequest("An entity's path must end in `/`. A `#` or `?` in its id may have cut it short.")
        kind = choose("type", path_part(request, "type"), TYPES)
        name = clean_scope_id(f"{kind}_id", path_part(request, "name"))
        options = for_delete(call, Scoped, PLACE_FIELDS)
        reach = await account_reach(call, replace(options, user_id=name if kind == "user" else None), services)
        selection = select(call.caller, reach, View(Equals(f"{kind}_id", [name])))
        event_id, count = await services.memories.erase(call.caller, selection, traceless=True)
        message = f"Entity {kind}:{name} and {count} memories deleted successfully!"
        return json_response(Erasure(message, event_name(event_id), count))

    listing = documented(
        PageBody[Entity], parameters=("org_id", "project_id", "type", "search", "order", "page", "page_size")
    )
    for path in ("/v1/entities", "/v1/users"):
        router.get(path, **listing)(entities)
    for version in ("v1", "v2"):
        path = f"/{version}/entities/{{type}}/{{name:path}}"
        router.delete(path, **documented(Erasure, parameters=("org_id", "project_id"), final_slash=True))(delete_entity)


def _entity(stored: StoredEntity) -> Entity:
    times = as_datetime(stored.created_us), as_datetime(stored.updated_us)
    return Entity(stored.name, stored.name, stored.type, stored.memories, None, {}, *times)
