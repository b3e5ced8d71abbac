"""The native API's three operations, for its routes and for plug-ins."""

from msgspec import Raw

from serve_app.errors import InvalidRequest
from serve_app.http.values import checked_text, instant_us
from serve_app.kit.times import as_datetime
from serve_app.memories.schemas import Forgotten, IngestRequest, QueryRequest, QueryResult
from serve_app.memories.selection import Selection
from serve_app.memories.service import UNPLACED
from serve_app.messages.banks import Asked
from serve_app.native.requests import to_add, to_selection
from serve_app.records.callers import Caller
from serve_app.records.changes import Add, Remove
from serve_app.records.memory import Hit, Scope
from serve_app.records.scope_ids import clean_scope_id
from serve_app.services import Services

FORGET_PARAMETERS = ("memory_id", "user_id", "project_id", "org_id")


async def ingest(caller: Caller, body: IngestRequest, services: Services) -> tuple[str, Add]:
    add = await to_add(body, caller, services)
    [done] = (await services.memories.write(caller, [add])).done
    return done.memory_id, add


async def search(caller: Caller, body: QueryRequest, services: Services) -> tuple[Scope, list[Hit]]:
    text = checked_text("query", body.query, services.settings.max_query_chars)
    asked = Asked(text, body.top_k or 5, bool(body.explain), instant_us("reference_date", body.reference_date))
    selection = await to_selection(body, caller, services)
    return selection.reach.scope(), await services.reader.search(selection, asked)


async def forget(caller: Caller, given: dict[str, str], services: Services) -> Forgotten:
    """Anything doubtful is refused, never widened."""
    ids = {name: clean_scope_id(name, value) for name, value in given.items()}
    memory_id, user_id = ids.get("memory_id"), ids.get("user_id")
    if memory_id is None and user_id is None:
        raise InvalidRequest("Give `memory_id`, `user_id` or both in the query string.")
    reach = await services.projects.reach(caller, ids.get("org_id"), ids.get("project_id"), user_id)
    if memory_id is not None:
        _, [scope], [done] = await services.memories.write_by_id(caller, reach, [Remove(UNPLACED, memory_id)], "DELETE")
        return Forgotten("deleted", memory_id, scope.user_id or None, 1 + done.linked)
    erased = await services.memories.erase(caller, Selection(reach), traceless=True)
    return Forgotten("deleted", None, reach.user_id, erased.memories)


def result_of(hit: Hit) -> QueryResult:
    memory = hit.memory
    about = memory.kind, Raw(memory.metadata_json), as_datetime(memory.created_us)
    return QueryResult(memory.id, memory.text, hit.score, *about, hit.signals, memory.traits.superseded_by)
