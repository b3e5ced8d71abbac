"""The ledger's routes. An event refers to its memories, whose words are read as they are now."""

from datetime import datetime
from typing import Any
from uuid import UUID

from fastapi import APIRouter, Request, Response
from msgspec import Struct

from serve_app.errors import NotFound
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of, path_part
from serve_app.http.openapi import documented
from serve_app.kit.times import as_datetime
from serve_app.ledger.repository import StoredEvent, find_event, list_events
from serve_app.mem0.options import REACH_FIELDS, Paged, from_query
from serve_app.mem0.paging import PageBody, Paging
from serve_app.mem0.scoping import account_reach
from serve_app.mem0.wire import EVENT_PREFIX, event_name
from serve_app.records.memory import Reach
from serve_app.services import Services

LISTED_RESULTS = 10
"""Of each event in a list."""
_PARAMETERS = ("page", "page_size", "org_id", "project_id", "user_id", "count_all")


class EventOptions(Paged):
    count_all: bool = True


class Event(Struct):
    id: str
    event_type: str
    status: str
    latency: float
    payload: dict[str, str | None]
    metadata: None
    results: list[dict[str, Any]]
    memory_count: int
    error: str | None
    created_at: datetime
    updated_at: datetime
    started_at: datetime
    completed_at: datetime | None


def add_event_routes(router: APIRouter, services: Services) -> None:
    async def shown(reach: Reach, events: list[StoredEvent]) -> list[Event]:
        memory_ids = [id_ for event in events if "DELETE" not in event.event_type for id_ in event.memory_ids]
        records = await services.reader.fetch(reach, list(dict.fromkeys(memory_ids)))
        texts = {record.memory.id: record.memory.text for record in records}
        return [_event(event, texts) for event in events]

    @router.get("/v1/events", **documented(PageBody[Event], parameters=_PARAMETERS))
    async def events(request: Request) -> Response:
        """Newest first. With `count_all=false`, `count` stops one past the page, and a long ledger costs no more."""
        call = call_of(request)
        options = from_query(call, EventOptions)
        reach, paging = await account_reach(call, options, services), Paging.of(options, services.settings)
        total, page = await services.desk.run(
            call.caller, list_events, reach, paging.offset, paging.size, LISTED_RESULTS, options.count_all
        )
        return json_response(paging.body(request, total, await shown(reach, page)))

    @router.get("/v1/event/{event_id}", **documented(Event, parameters=REACH_FIELDS))
    async def event(request: Request) -> Response:
        call, missing = call_of(request), NotFound("There is no event with that id.")
        try:
            event_id = UUID(path_part(request, "event_id").removeprefix(EVENT_PREFIX))
        except ValueError:
            raise missing from None
        reach = await account_reach(call, from_query(call, Paged), services)
        found = await services.desk.run(call.caller, find_event, reach, event_id, services.settings.max_messages)
        if found is None:
            raise missing
        return json_response((await shown(reach, [found]))[0])


def _event(event: StoredEvent, texts: dict[str, str]) -> Event:
    change = event.event_type.removeprefix("BATCH_")
    results = [
        {"id": id_, "event": change, "data": {"memory": None if change == "DELETE" else texts.get(id_)}}
        for id_ in event.memory_ids
    ]
    ended, started = as_datetime(event.created_us), as_datetime(event.created_us - round(event.latency_ms * 1000))
    return Event(
        id=event_name(event.id),
        event_type=event.event_type,
        status="PENDING" if event.is_pending else "FAILED" if event.error else "SUCCEEDED",
        latency=round(event.latency_ms, 3),
        payload={"org_id": event.org_id, "project_id": event.project_id, "user_id": event.user_id},
        metadata=None,
        results=results,
        memory_count=event.memory_count,
        error=event.error,
        created_at=ended,
        updated_at=ended,
        started_at=started,
        completed_at=None if event.is_pending else ended,
    )
