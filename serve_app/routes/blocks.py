"""The routes for blocks and their archives."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Struct, UnsetType, field

from serve_app.blocks import lifecycle, wire
from serve_app.blocks.config import NAME, BlockConfig, default_config, merged
from serve_app.blocks.documents import CHANNEL, logs_of
from serve_app.blocks.monitor import Monitor
from serve_app.blocks.records import Block
from serve_app.errors import InvalidRequest, NoCredentials
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of, path_part
from serve_app.http.dialects import GatewayError
from serve_app.http.openapi import documented
from serve_app.http.values import checked_text, flag, whole_number
from serve_app.memories.schemas import ScopeId
from serve_app.memories.selection import Selection
from serve_app.providers import PROVIDERS
from serve_app.records.callers import Caller
from serve_app.services import Services

BLOCK, ARCHIVE = "/api/blocks/{name}", "/api/archive/{name}"
MAX_ENTRIES = 10_000
_LAST = 2**62


class Success(Struct):
    success: bool
    message: str | UnsetType = UNSET
    name: str | UnsetType = UNSET
    config: BlockConfig | UnsetType = UNSET


class Blocks(Struct):
    blocks: list[wire.BlockSummary]


class Archives(Struct):
    archives: list[wire.Archive]


class Configured(Struct):
    config: BlockConfig


class NewBlock(BlockConfig):
    org_id: ScopeId = field(default=None, name="org_id")
    project_id: ScopeId = field(default=None, name="project_id")


class Posting(Struct):
    message: str


class Queued(Struct):
    queued: bool
    block: str
    note: str
    id: int


class History(Struct):
    messages: list[wire.ChatEntry]
    more: bool | UnsetType = UNSET


class Logs(Struct):
    logs: list[dict[str, str]]


def add_block_routes(router: APIRouter, services: Services, monitor: Monitor) -> None:
    run, settings = services.desk.run, services.settings

    async def check_adapter(caller: Caller, config: BlockConfig) -> None:
        """Its URL and region. Keys may be stored later."""
        adapter = config.adapter
        with suppress(NoCredentials):
            await services.gateway.resolve(caller, PROVIDERS[adapter.provider], *adapter.access)

    async def erase_memories(caller: Caller, block: Block) -> None:
        await services.memories.erase(caller, Selection(block.scope.reach()), traceless=True)

    @router.get("/api/blocks", **_documented(Blocks))
    async def blocks(request: Request) -> Response:
        found = await run(_call(request).caller, lifecycle.list_blocks, archived=False)
        return json_response(Blocks(list(map(wire.summary_of, found))))

    @router.post("/api/blocks", **_documented(Success, NewBlock))
    async def create(request: Request) -> Response:
        """Only `name` is required. The block belongs to the key's project, or to `org_id` and `project_id`."""
        call = _call(request)
        given = call.decode_record(dict[str, Any])
        config = merged(default_config(settings.block_model), given)
        if not NAME.fullmatch(config.name):
            raise InvalidRequest("`name` must be 1 to 32 lower-case letters, digits and hyphens, with no hyphen first.")
        if config.adapter != default_config(settings.block_model).adapter:
            await check_adapter(call.caller, config)
        place = await services.projects.reach(call.caller, given.get("org_id"), given.get("project_id"))
        await run(call.caller, lifecycle.create, config, place, settings.max_tenant_blocks)
        return json_response(Success(True, name=config.name))

    @router.get(BLOCK, **_documented(wire.BlockDetails))
    async def details(request: Request) -> Response:
        return json_response(wire.details_of(await run(_call(request).caller, lifecycle.get, _name(request))))

    @router.get(BLOCK + "/config", **_documented(Configured))
    async def config(request: Request) -> Response:
        return json_response(Configured((await run(_call(request).caller, lifecycle.get, _name(request))).config))

    @router.put(BLOCK + "/config", **_documented(Success, BlockConfig))
    async def configure(request: Request) -> Response:
        """Fields that are not sent are kept. A part that is sent, such as `adapter`, replaces the whole old one."""
        call = _call(request)
        given = call.decode_record(dict[str, Any])
        if "adapter" in given:
            await check_adapter(call.caller, merged(BlockConfig(), given))
        block = await run(call.caller, lifecycle.configure, _name(request), given)
        return json_response(Success(True, config=block.config))

    @router.post(BLOCK + "/start", **_documented(Success))
    async def start(request: Request) -> Response:
        caller = _call(request).caller
        await run(caller, lifecycle.start, _name(request))
        monitor.jobs.wake(caller.tenant_id)
        return json_response(Success(True, "The block is running."))

    @router.post(BLOCK + "/stop", **_documented(Success))
    async def stop(request: Request) -> Response:
        """Messages that have no reply yet wait for the next start."""
        await run(_call(request).caller, lifecycle.stop, _name(request))
        return json_response(Success(True, "The block is stopped."))

    @router.post(BLOCK + "/reset", **_documented(Success, parameters=("hard",)))
    async def reset(request: Request) -> Response:
        """Erases its memory, memories, costs and chat. With `hard=true`, its logs and persona too."""
        call = _call(request)
        hard = flag("hard", call.delete_parameters(("hard",)).get("hard"))
        await erase_memories(call.caller, await run(call.caller, lifecycle.reset, _name(request), hard))
        return json_response(Success(True, "The block has been reset."))

    @router.post(BLOCK + "/chat", **_documented(Queued, Posting))
    async def post(request: Request) -> Response:
        """Queues the message, durably, and starts the block. The reply turns up in the history."""
        call, name = _call(request), _name(request)
        message = checked_text("message", call.decode(Posting).message, settings.max_turn_chars)
        number, was_stopped = await run(call.caller, lifecycle.post, name, message)
        monitor.jobs.wake(call.caller.tenant_id)
        return json_response(Queued(True, name, "The block has been started." if was_stopped else "", number))

    @router.get(BLOCK + "/chat", **_documented(History, parameters=("channel", "limit", "before")))
    async def history(request: Request) -> Response:
        """The latest `limit` entries whose `id` is below `before`, oldest first."""
        call = _call(request)
        given = call.parameters()
        limit = whole_number("limit", given.get("limit"), MAX_ENTRIES)
        before = whole_number("before", given.get("before"), _LAST)
        _, entries = await run(call.caller, lifecycle.read_entries, _name(request), False, limit + 1, before)
        if given.get("channel", CHANNEL).strip().lower() not in ("", CHANNEL):
            entries = []
        return json_response(History(list(map(wire.chat_entry, entries[-limit:])), len(entries) > limit or UNSET))

    @router.get(BLOCK + "/logs", **_documented(Logs))
    async def logs(request: Request) -> Response:
        """A transcript of each of the last 20 runs, newest first."""
        block, entries = await run(
            _call(request).caller, lifecycle.read_entries, _name(request), True, MAX_ENTRIES, _LAST
        )
        return json_response(Logs([{"file": file, "content": text} for file, text in logs_of(block.config, entries)]))

    @router.delete(BLOCK, **_documented(Success))
    async def archive(request: Request) -> Response:
        """Stops and archives it, which frees its name. Nothing is erased."""
        call = _call(request)
        call.delete_parameters(())
        block = await run(call.caller, lifecycle.archive, _name(request))
        return json_response(Success(True, f"The block is archived as {block.archive_name}."))

    @router.get("/api/archive", **_documented(Archives))
    async def archives(request: Request) -> Response:
        found = await run(_call(request).caller, lifecycle.list_blocks, archived=True)
        return json_response(Archives(list(map(wire.archive_of, found))))

    @router.post(ARCHIVE + "/restore", **_documented(Success))
    async def restore(request: Request) -> Response:
        await run(_call(request).caller, lifecycle.restore, _name(request))
        return json_response(Success(True, "The block is restored, and not started."))

    @router.delete(ARCHIVE, **_documented(Success))
    async def delete(request: Request) -> Response:
        """For good, with its chat, logs and memories."""
        call = _call(request)
        call.delete_parameters(())
        block = await run(call.caller, lifecycle.prepare_deletion, _name(request))
        await erase_memories(call.caller, block)
        await run(call.caller, lifecycle.finish_deletion, block.id)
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
