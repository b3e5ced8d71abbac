"""The answering end of the link."""

import asyncio
import secrets
import tempfile
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any
from weakref import WeakSet

from serve_app.crypto.certificates import tls_context
from serve_app.kit.faults import reportable
from serve_app.kit.origin import Origin, current_origin
from serve_app.kit.tasks import spawn
from serve_app.link.address import LinkAddress
from serve_app.link.frames import FAILURE, FrameProtocol, error_body

Hangup = asyncio.Future[None]
"""Done once the caller's connection has closed."""
Handler = Callable[[bytearray, Hangup], Awaitable[object]]


class Answering(FrameProtocol):
    def answer(self, call: int, work: Callable[[], Awaitable[object]]) -> Coroutine[Any, Any, None]:
        """For the frame that has just been received, in a task of its own."""
        return self._answer(call, work, self._origin)

    async def _answer(self, call: int, work: Callable[[], Awaitable[object]], origin: Origin | None) -> None:
        current_origin.set(origin)
        try:
            self.send(call, await work())
        except Exception as error:
            self.send(call, error_body(reportable(error)), FAILURE)


class _Connection(Answering):
    def __init__(self, handler: Handler) -> None:
        super().__init__()
        self._handler = handler

    def frame_received(self, call: int, kind: int, body: bytearray) -> None:
        # Never cancelled: a write runs to its end whether or not anyone still waits for it.
        spawn(self.answer(call, lambda: self._handler(body, self.closed)))


class Listener:
    def __init__(self, new_connection: Callable[[], Answering]) -> None:
        self._new_connection = new_connection
        self._connections: WeakSet[Answering] = WeakSet()

    async def start(self, authority: bytes, node_id: str, host: str) -> LinkAddress:
        loop = asyncio.get_running_loop()
        self._private_folder = tempfile.TemporaryDirectory(prefix="link-")
        socket_path = str(Path(self._private_folder.name) / "link")
        remote = await loop.create_server(self._accept, host, 0, ssl=tls_context(authority, server=True))
        self._servers = [remote, await loop.create_unix_server(self._accept, socket_path)]
        return LinkAddress(secrets.token_hex(8), node_id, socket_path, host, remote.sockets[0].getsockname()[1])

    def stop(self) -> None:
        for server in self._servers:
            server.close()
        for connection in list(self._connections):
            connection.close()
        self._private_folder.cleanup()

    def _accept(self) -> Answering:
        connection = self._new_connection()
        self._connections.add(connection)
        return connection


class LinkServer(Listener):
    def __init__(self, handler: Handler) -> None:
        super().__init__(lambda: _Connection(handler))
