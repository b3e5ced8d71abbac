"""The routes for blocks and their archives."""

from typing import Any

from fastapi import APIRouter, Request, Response
from msgspec import UNSET

from serve_app.blocks import archiving, lifecycle, wire
from serve_app.blocks.config import BlockConfig
from serve_app.blocks.documents import CHANNEL, logs_of
from serve_app.blocks.monitor import Monitor
from serve_app.blocks.schemas import Archives, Blocks, Configured, History, Logs, NewBlock, Posting, Queued, Success
from serve_app.blocks.service import BlockService
from serve_app.desk.client import Desk
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of, path_part
from serve_app.http.dialects import GatewayError
from serve_app.http.openapi import documented
from serve_app.http.values import flag, whole_number
from serve_app.services import Services

BLOCK, ARCHIVE = "/api/blocks/{name}", "/api/archive/{name}"
MAX_ENTRIES = 10_000
_LAST = 2**62


def add_block_routes(router: APIRouter, services: Services, monitor: Monitor) -> None:
    service = BlockService(services, monitor)
    _add_lifecycle_routes(router, services.desk, service)
    _add_chat_routes(router, services.desk, service)
    _add_archive_routes(router, services.desk, service)


def _add_lifecycle_routes(router: APIRouter, desk: Desk, service: BlockService) -> None:
    @router.get("/api/blocks", **_documented(Blocks))
    async def blocks(request: Request) -> Response:
        found = await desk.run(_call(request).caller, lifecycle.list_blocks, archived=False)
        return json_response(Blocks(list(map(wire.summary_of, found))))

    @router.post("/api/blocks", **_documented(Success, NewBlock))
    async def create(request: Request) -> Response:
        """Only `name` is required. The block belongs to the key's project, or to `org_id` and `project_id`."""
        call = _call(request)
        block = await service.create(call.caller, call.decode_record(dict[str, Any]))
        return json_response(Success(True, name=block.config.name))

    @router.get(BLOCK, **_documented(wire.BlockDetails))
    async def details(request: Request) -> Response:
        return json_response(wire.details_of(await desk.run(_call(request).caller, lifecycle.get, _name(request))))

    @router.get(BLOCK + "/config", **_documented(Configured))
    async def config(request: Request) -> Response:
        block = await desk.run(_call(request).caller, lifecycle.get, _name(request))
        return json_response(Configured(block.config))

    @router.put(BLOCK + "/config", **_documented(Success, BlockConfig))
    async def configure(request: Request) -> Response:
        """Fields that are not sent are kept. A part that is sent, such as `adapter`, replaces the whole old one."""
        call = _call(request)
        block = await service.configure(call.caller, _name(request), call.decode_record(dict[str, Any]))
        return json_response(Success(True, config=block.config))

    @router.post(BLOCK + "/start", **_documented(Success))
    async def start(request: Request) -> Response:
        await service.start(_call(request).caller, _name(request))
        return json_response(Success(True, "The block is running."))

    @router.post(BLOCK + "/stop", **_documented(Success))
    async def stop(request: Request) -> Response:
        """Messages that have no reply yet wait for the next start."""
        await desk.run(_call(request).caller, lifecycle.stop, _name(request))
        return json_response(Success(True, "The block is stopped."))

    @router.post(BLOCK + "/reset", **_documented(Success, parameters=("hard",)))
    async def reset(request: Request) -> Response:
        """Erases its memory, memories, costs and chat. With `hard=true`, its logs and persona too."""
        call = _call(request)
        hard = flag("hard", call.delete_parameters(("hard",)).get("hard"))
        await service.reset(call.caller, _name(request), hard)
        return json_response(Success(True, "The block has been reset."))


def _add_chat_routes(router: APIRouter, desk: Desk, service: BlockService) -> None:
    @router.post(BLOCK + "/chat", **_documented(Queued, Posting))
    async def post(request: Request) -> Response:
        """Queues the message, durably, and starts the block. The reply turns up in the history."""
        call, name = _call(request), _name(request)
        number, was_stopped = await service.post(call.caller, name, call.decode(Posting).message)
        return json_response(Queued(True, name, "The block has been started." if was_stopped else "", number))

    @router.get(BLOCK + "/chat", **_documented(History, parameters=("channel", "limit", "before")))
    async def history(request: Request) -> Response:
        """The latest `limit` entries whose `id` is below `before`, oldest first."""
        call = _call(request)
        given = call.parameters()
        limit = whole_number("limit", given.get("limit"), MAX_ENTRIES)
        before = whole_number("before", given.get("before"), _LAST)
        _, entries = await desk.run(call.caller, lifecycle.read_entries, _name(request), False, limit + 1, before)
        if given.get("channel", CHANNEL).strip().lower() not in ("", CHANNEL):
            entries = []
        return json_response(History(list(map(wire.chat_entry, entries[-limit:])), len(entries) > limit or UNSET))

    @router.get(BLOCK + "/logs", **_documented(Logs))
    async def logs(request: Request) -> Response:
        """A transcript of each of the last 20 runs, newest first."""
        block, entries = await desk.run(
            _call(request).caller, lifecycle.read_entries, _name(request), True, MAX_ENTRIES, _LAST
        )
        return json_response(Logs([{"file": file, "content": text} for file, text in logs_of(block.config, entries)]))


def _add_archive_routes(router: APIRouter, desk: Desk, service: BlockService) -> None:
    @router.delete(BLOCK, **_documented(Success))
    async def archive(request: Request) -> Response:
        """Stops and archives it, which frees its name. Nothing is erased."""
        call = _call(request)
        call.delete_parameters(())
        block = await desk.run(call.caller, archiving.archive, _name(request))
        return json_response(Success(True, f"The block is archived as {block.archive_name}."))

    @router.get("/api/archive", **_documented(Archives))
    async def archives(request: Request) -> Response:
        found = await desk.run(_call(request).caller, lifecycle.list_blocks, archived=True)
        return json_response(Archives(list(map(wire.archive_of, found))))

    @router.post(ARCHIVE + "/restore", **_documented(Success))
    async def restore(request: Request) -> Response:
        await desk.run(_call(request).caller, archiving.restore, _name(request))
        return json_response(Success(True, "The block is restored, and not started."))

    @router.delete(ARCHIVE, **_documented(Success))
    async def delete(request: Request) -> Response:
        """For good, with its chat, logs and memories."""
        call = _call(request)
        call.delete_parameters(())
        await service.delete(call.caller, _name(request))
        return json_response(Success(True, "The block has been erased."))


def _documented(response: object, body: object = None, parameters: tuple[str, ...] = ()) -> dict[str, Any]:
    return documented(response, body, parameters=parameters, error=GatewayError)


def _call(request: Request) -> Call:
    call = call_of(request)
    call.caller.require_no_user_tie()
    if request.method != "GET":
        call.caller.require_writer()
    return call


def _name(request: Request) -> str:
    return path_part(request, "name")
