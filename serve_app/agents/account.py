"""The tools that show whose memories there are, and what became of each write."""

from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from serve_app.agents.results import Compact
from serve_app.agents.tools import Arguments, Count, PageNumber, tool
from serve_app.agents.visit import Visit

Item = TypeVar("Item")


class Paged(Arguments, kw_only=True):
    page: PageNumber = 1
    page_size: Count = 20


class OneEvent(Arguments, kw_only=True):
    event_id: str


class Listed(Struct, Generic[Item]):
    count: int
    results: list[Item]


class ShownEntity(Compact):
    type: str
    name: str
    total_memories: int


class ShownEvent(Compact):
    id: str
    event_type: str
    status: str
    memory_count: int
    created_at: str
    error: str | None = None


class WholeEvent(ShownEvent):
    results: tuple[dict[str, object], ...] = ()


@tool("reads")
async def get_scope(visit: Visit, given: Arguments) -> dict[str, str]:
    """Show the ids that memories are stored and found under when a call names no user."""
    return visit.default_ids()


@tool("reads")
async def list_entities(visit: Visit, given: Paged) -> Listed[ShownEntity]:
    """List the users, agents, apps and runs that have memories, and how many each has."""
    return await visit.ask("GET /v1/entities", Listed[ShownEntity], query=asdict(given), in_one_project=True)


@tool("reads")
async def list_events(visit: Visit, given: Paged) -> Listed[ShownEvent]:
    """List recent adds, updates and deletes, newest first, with whether each succeeded."""
    return await visit.ask("GET /v1/events", Listed[ShownEvent], query=asdict(given), in_one_project=True)


@tool("reads")
async def get_event_status(visit: Visit, given: OneEvent) -> WholeEvent:
    """Show what became of one write, by its `event_id`. Needed only if that write answered PENDING."""
    return await visit.ask("GET /v1/event/{event_id}", WholeEvent, parts=asdict(given), in_one_project=True)
