"""`/api/ws`."""

import asyncio
import ipaddress
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
from fastapi import WebSocket
from msgspec import Struct
from starlette.routing import WebSocketRoute

from serve_app.blocks.config import NAME
from serve_app.errors import Forbidden
from serve_app.http.call import SOCKET_PATH, call_of
from serve_app.live.hub import Hub
from serve_app.live.watcher import Watcher

CLOSE_TIMEOUT_S = 2.0


class _Wish(Struct):
    type: str
    block: str


def socket_route(hub: Hub) -> WebSocketRoute:
    async def watch(socket: WebSocket) -> None:
        caller = call_of(socket).caller
        caller.require_no_user_tie()
        _check_origin(socket)
        watcher = Watcher(caller, socket.headers["authorization"])
        with hub.holding(watcher):
            await hub.channel.opened()
            # The key may have been revoked before the hub knew of this socket.
            await hub.check_key(watcher)
            await socket.accept()
            tasks: list[asyncio.Future[Any]] = [asyncio.create_task(_read(socket, watcher, hub))]
            tasks.append(asyncio.create_task(_write(socket, watcher)))
            try:
                await asyncio.wait([*tasks, watcher.dropped], return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        if watcher.dropped.done():
            # A reader that has stalled takes no closing frame either.
            with suppress(Exception):
                await asyncio.wait_for(socket.close(watcher.dropped.result()), CLOSE_TIMEOUT_S)

    return WebSocketRoute(SOCKET_PATH, watch)


async def _read(socket: WebSocket, watcher: Watcher, hub: Hub) -> None:
    while (message := await socket.receive())["type"] != "websocket.disconnect":
        with suppress(msgspec.DecodeError, RecursionError):
            wish = msgspec.json.decode(message.get("text") or "", type=_Wish)
            if wish.type == "subscribe" and NAME.fullmatch(wish.block):
                hub.subscribe(watcher, wish.block)


async def _write(socket: WebSocket, watcher: Watcher) -> None:
    while True:
        await socket.send_text(await watcher.next_message())


def _check_origin(socket: WebSocket) -> None:
    origin = socket.headers.get("origin")
    with suppress(ValueError):
        parts, own_address = urlsplit(origin or ""), (socket.scope.get("server") or [None])[0]
        if origin is None or parts.netloc.lower() == socket.headers.get("host", "?").lower():
            return
        if (
            parts.hostname in ("localhost", own_address or "?")
            or ipaddress.ip_address(parts.hostname or "").is_loopback
        ):
            return
    raise Forbidden("A page from that `Origin` may not open this socket.")
