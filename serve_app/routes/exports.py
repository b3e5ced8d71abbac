"""The export routes."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace

from serve_app.errors import NotFound
from serve_app.exports.filling import fill_schema
from serve_app.exports.repository import EXPORT_DAYS
from serve_app.filters.grammar import View
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of
from serve_app.http.events import while_connected
from serve_app.http.openapi import documented
from serve_app.http.streaming import ARRAY, json_stream
from serve_app.kit.pacing import mapped
from serve_app.kit.times import as_datetime
from serve_app.mem0.options import Filtered
from serve_app.mem0.scoping import account_reach, condition_of
from serve_app.mem0.wire import MemoryBody, whole_memory
from serve_app.memories.selection import Selection, select
from serve_app.messages.exports import Export, FindExport, Order, SaveExport
from serve_app.records.callers import Caller
from serve_app.records.memory import Reach
from serve_app.records.scope_ids import could_be_ids
from serve_app.services import Services


class ExportRequest(Filtered):
    """Also part of the stored format."""

    schema: Annotated[Any, Meta(description="Filled in at each fetch, if there is an extraction model.")] = None
    export_instructions: str | None = None
    include_merged: bool | None = None


class ExportQuery(Filtered):
    export_id: str | None = None
    memory_export_id: str | None = None


class ExportData(Struct):
    memories: list[MemoryBody]


class ExportBody(Struct):
    id: str
    export_id: str
    status: str
    message: str
    schema: Any
    created_at: datetime
    updated_at: datetime
    at_most: int | UnsetType = UNSET
    """A bound on the number of memories, for a progress bar."""
    data: ExportData | UnsetType = UNSET
    structured_data: dict[str, Any] | UnsetType = UNSET
    """The schema, filled in. Its fields also stand at the top level, where Mem0's clients look for them."""


def add_export_routes(router: APIRouter, services: Services) -> None:
    def selection_of(caller: Caller, reach: Reach, options: Filtered, as_mem0_does: bool) -> Selection:
        merged = isinstance(options, ExportRequest) and bool(options.include_merged)
        view = View(condition_of(options, services.settings), show_expired=True, include_merged=merged)
        return select(caller, reach, view, as_mem0_does=as_mem0_does)

    async def read(call: Call, options: Filtered) -> tuple[Reach, Selection]:
        # One of the clients sends empty ids here.
        options = replace(options, org_id=options.org_id or None, project_id=options.project_id or None)
        reach = await account_reach(call, options, services)
        return reach, selection_of(call.caller, reach, options, call.from_mem0_client)

    async def find(caller: Caller, wanted: FindExport) -> Export:
        for export in await services.reader.find_export(wanted):
            if caller.user_id in (None, export.order.reach.user_id):
                return export
        raise NotFound(f"There is no such export. They are kept for {EXPORT_DAYS} days.")

    async def memories(selection: Selection, stored_by_us: int) -> AsyncIterator[list[MemoryBody]]:
        async for records in services.reader.scan(selection, stored_by_us):
            yield await mapped(whole_memory, records)

    @router.post("/v1/exports", **documented(ExportBody, ExportRequest))
    async def create(request: Request) -> Response:
        """Fixes which memories it holds: those stored by now, expired ones too, less any deleted later."""
        call = call_of(request)
        options = call.decode_record(ExportRequest)
        _, selection = await read(call, options)
        order = Order(
            selection.reach, call.body.decode("utf-8-sig") if call.has_body() else "{}", call.from_mem0_client
        )
        saving = SaveExport(call.caller.key_id, order, _fingerprint(selection))
        export, at_most = await services.reader.save_export(saving)
        body = replace(_body(export, options), at_most=at_most)
        return json_response(body, 201 if call.from_mem0_client else 200)

    @router.post("/v1/exports/get", **documented(ExportBody, ExportQuery))
    async def get(request: Request) -> Response:
        """Streams an export: the one named, or this key's latest, with the same filters if any are given."""
        call = call_of(request)
        query = call.decode_record(ExportQuery)
        export_id = query.export_id or query.memory_export_id
        if export_id and not could_be_ids([export_id]):
            raise NotFound("There is no such export.")
        reach, wanted = await read(call, query)
        filters = _fingerprint(wanted) if condition_of(query, services.settings) else None
        export = await find(call.caller, FindExport(reach, call.caller.key_id, export_id, filters))
        options = msgspec.json.decode(export.order.request_json, type=ExportRequest, strict=False)
        selection = selection_of(call.caller, export.order.reach, options, export.order.as_mem0_does)
        envelope = replace(_body(export, options), data={"memories": ARRAY})
        model = (await services.projects.policy_of(call.caller, selection.reach.scope())).extraction_model
        if not (model and options.schema):
            return await json_stream(envelope, memories(selection, export.created_us))
        records = services.reader.scan(selection, export.created_us)
        filling = fill_schema(call.caller, model, options.schema, options.export_instructions, records, services)
        data, message = await while_connected(request, filling)
        envelope = replace(envelope, message=message, structured_data=UNSET if data is None else data)
        fields = {name: value for name, value in asdict(envelope).items() if value is not UNSET}
        return await json_stream((data or {}) | fields, memories(selection, export.created_us))


def _fingerprint(selection: Selection) -> bytes:
    return msgspec.json.encode((selection.reach.user_id, selection.view.condition), order="sorted")


def _body(export: Export, options: ExportRequest) -> ExportBody:
    made_at = as_datetime(export.created_us)
    return ExportBody(export.id, export.id, "COMPLETED", "The export is ready.", options.schema, made_at, made_at)
