"""The route that `retentive import` feeds."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Raw, Struct

from serve_app.errors import Forbidden, InvalidRequest
from serve_app.http.bodies import decode_body, json_response
from serve_app.http.call import Call, call_of
from serve_app.http.openapi import documented
from serve_app.http.values import check_batch
from serve_app.imports.rows import ImportRow, to_restore
from serve_app.kit.pacing import paced
from serve_app.mem0.scoping import project_reach
from serve_app.records.changes import Restore
from serve_app.records.memory import Reach
from serve_app.services import Services

_TAKEN = "Its `id` is that of a memory of another user or project."


class ImportRequest(Struct):
    # Left unparsed, so that one bad row does not refuse the others.
    memories: list[Annotated[Raw, Meta(extra_json_schema={"type": "object"})]]


class RowResult(Struct, omit_defaults=True):
    status: Literal["created", "updated", "repeated", "unchanged", "deleted", "refused"]
    id: str | None = None
    detail: str | None = None


class Imported(Struct):
    results: list[RowResult]


class Roll(Struct):
    memory_ids: list[str]


class Missing(Struct):
    missing: list[str]


def add_import_routes(router: APIRouter, services: Services) -> None:
    @router.post("/v1/memories/import/verify", **documented(Missing, Roll))
    async def verify(request: Request) -> Response:
        """Which of these ids Postgres does not hold, within the key's ties."""
        call = call_of(request)
        call.caller.require_writer()
        memory_ids = call.decode(Roll).memory_ids
        check_batch("memory_ids", len(memory_ids), 0, services.settings)
        held = await services.memories.locate(call.caller.reach(None, None, None), memory_ids)
        return json_response(Missing([memory_id for memory_id in memory_ids if memory_id not in held]))

    @router.post("/v1/memories/import", **documented(Imported, ImportRequest))
    async def import_memories(request: Request) -> Response:
        """Store memories with their ids and times. A row is created, updated if newer, unchanged or refused."""
        call = call_of(request)
        call.caller.require_writer()
        rows = call.decode(ImportRequest).memories
        check_batch("memories", len(rows), 0, services.settings)
        restores, results = await _checked(call, rows, services)
        if restores:
            check_batch(
                "memories", len(restores), sum(len(each.add.text) for each in restores.values()), services.settings
            )
            written = await services.memories.write(call.caller, list(restores.values()))
            results |= {
                place: RowResult(done.effect, done.memory_id)
                for place, done in zip(restores, written.done, strict=True)
            }
        return json_response(Imported([results[place] for place in range(len(rows))]))


async def _checked(call: Call, rows: list[Raw], services: Services) -> tuple[dict[int, Restore], dict[int, RowResult]]:
    """The rows to store and the refusals, by place."""
    restores, refusals = {}, {}
    async for place, raw in paced(enumerate(rows)):
        try:
            row = decode_body(bytes(raw), ImportRow, strict=False)
            restores[place] = to_restore(row, (await project_reach(call, row, services)).scope(), services.settings)
        except (InvalidRequest, Forbidden) as error:
            refusals[place] = RowResult("refused", detail=error.detail)
    given_ids = [restore.memory_id for restore in restores.values() if restore.memory_id]
    holders = await services.memories.locate(Reach(call.caller.tenant_id, None, None, None), given_ids)
    for place, restore in list(restores.items()):
        if restore.memory_id and holders.setdefault(restore.memory_id, restore.scope) != restore.scope:
            del restores[place]
            refusals[place] = RowResult("refused", detail=_TAKEN)
    return restores, refusals
