"""Mem0's delete, batch delete and delete-all. Anything doubtful is refused, never widened."""

from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Struct

from serve_app.errors import InvalidRequest, item_faults
from serve_app.filters.analysis import EVERY_ENTITY, has_empty_part, simplified
from serve_app.filters.grammar import AllOf, Filter, View
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of, path_part
from serve_app.http.openapi import documented
from serve_app.http.values import check_batch
from serve_app.mem0.editing import BatchDone
from serve_app.mem0.options import ID_FIELDS, PLACE_FIELDS, REACH_FIELDS, Filtered, Scoped, for_delete
from serve_app.mem0.scoping import condition_of, named_reach, project_reach
from serve_app.mem0.wire import Erasure, event_name
from serve_app.memories.selection import select
from serve_app.memories.service import UNPLACED
from serve_app.records.changes import Remove
from serve_app.records.memory import TAG_FIELDS
from serve_app.services import Services


class DeleteOptions(Scoped, kw_only=True):
    delete_linked: bool | None = None


class Target(Struct):
    # Mem0's JavaScript example nests one target in another.
    memory_id: "str | Target | None" = None
    memoryId: str | None = None
    id: str | None = None


class BatchDelete(Struct, forbid_unknown_fields=True):
    memories: list[Target | str]
    source: str | None = None


def add_deleting_routes(router: APIRouter, services: Services) -> None:
    memories = services.memories

    @router.delete("/v1/memories/{memory_id}", **documented(Erasure, parameters=("delete_linked", *REACH_FIELDS)))
    async def delete(request: Request) -> Response:
        """A hard delete, which takes along the duplicates that were merged into it."""
        call = call_of(request)
        options = for_delete(call, DeleteOptions, ("delete_linked", "user_id", *PLACE_FIELDS))
        reach, removal = await named_reach(call, options, services), Remove(UNPLACED, path_part(request, "memory_id"))
        event_id, _, [done] = await memories.write_by_id(call.caller, reach, [removal], "DELETE")
        linked = done.linked if options.delete_linked else UNSET
        return json_response(Erasure("Memory deleted successfully!", event_name(event_id), 1 + done.linked, linked))

    @router.delete("/v1/batch", **documented(BatchDone, BatchDelete, parameters=("org_id", "project_id")))
    async def delete_batch(request: Request) -> Response:
        """Delete memories of any users: all of them, or none."""
        call = call_of(request)
        reach = await named_reach(call, for_delete(call, Scoped, PLACE_FIELDS, body=True), services)
        targets, removals = call.decode_loosely(BatchDelete).memories, {}
        check_batch("memories", len(targets), 0, services.settings)
        for place, target in enumerate(targets):
            with item_faults("memories", place):
                memory_id = _id_of(target)
            removals[memory_id] = Remove(UNPLACED, memory_id)
        written = await memories.write_by_id(call.caller, reach, list(removals.values()), "BATCH_DELETE")
        return json_response(BatchDone(f"Successfully deleted {len(removals)} memories", event_name(written.event_id)))

    @router.delete(
        "/v1/memories",
        **documented(Erasure, parameters=(*TAG_FIELDS, *REACH_FIELDS, "metadata", "filters")),
    )
    async def delete_all(request: Request) -> Response:
        """Delete all of one project's memories that match. With all four ids as `*`, that is the whole project."""
        call = call_of(request)
        call.caller.require_writer()
        options = for_delete(call, Filtered, (*ID_FIELDS, "metadata", "filters", *PLACE_FIELDS))
        reach, condition = await project_reach(call, options, services), condition_of(options, services.settings)
        if condition is None or has_empty_part(condition):
            raise InvalidRequest("Say what to delete with an entity id, `metadata` or `filters`, with no empty part.")
        view = View(None if _is_four_wildcards(condition) else condition)
        selection = select(call.caller, reach, view, as_mem0_does=call.from_mem0_client)
        event_id, count = await memories.erase(call.caller, selection, traceless=False)
        return json_response(Erasure("Memories deleted successfully!", event_name(event_id), count))


def _id_of(target: Target | str | None) -> str:
    while isinstance(target, Target):
        target = target.memory_id or target.memoryId or target.id
    if not target:
        raise InvalidRequest("`memory_id` is required.")
    return target


def _is_four_wildcards(condition: Filter) -> bool:
    flat = simplified(condition)
    return isinstance(flat, AllOf) and len(flat.parts) == 4 and all(test in flat.parts for test in EVERY_ENTITY)
