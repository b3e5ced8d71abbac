"""Calls that send text ahead of their reply, and that end when their caller gives up."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec

from serve_app.kit.tasks import spawn
from serve_app.link.client import Link, Reply
from serve_app.link.frames import CANCEL, ORIGIN, PART, WHOLE
from serve_app.link.server import Answering, Hangup

OnText = Callable[[str], None]
StreamHandler = Callable[[bytearray, OnText, Hangup], Awaitable[object]]
_decode_text = msgspec.json.Decoder(str).decode


class StreamLink(Link):
    peer_down = "The gateway's adapter is restarting; try again shortly."
    takes = (*Link.takes, PART)

    def __init__(self) -> None:
        super().__init__()
        self._listeners: dict[int, OnText | None] = {}

    async def stream(self, request: object, reply_type: type[Reply], on_text: OnText | None) -> Reply:
        number = next(self._numbers)
        self._listeners[number] = on_text
        try:
            return await self._call(number, request, reply_type)
        except asyncio.CancelledError:
            self.send(number, None, CANCEL)
            raise
        finally:
            del self._listeners[number]

    def frame_received(self, call: int, kind: int, body: bytearray) -> None:
        if kind != PART:
            super().frame_received(call, kind, body)
        elif on_text := self._listeners.get(call):
            on_text(_decode_text(body))


class StreamConnection(Answering):
    takes = (WHOLE, CANCEL, ORIGIN)

    def __init__(self, handler: StreamHandler) -> None:
        super().__init__()
        self._handler = handler
        self._running: dict[int, asyncio.Task[None]] = {}
        self._unsent: dict[int, list[str]] = {}

    def frame_received(self, call: int, kind: int, body: bytearray) -> None:
        if kind != CANCEL:
            if call in self._running:
                raise ValueError("A call's number was used twice.")
            self._running[call] = task = spawn(self.answer(call, partial(self._work, call, body)))
            task.add_done_callback(lambda _: self._running.pop(call))
        elif running := self._running.get(call):
            running.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for task in self._running.values():
            task.cancel()

    async def _work(self, call: int, body: bytearray) -> object:
        try:
            return await self._handler(body, partial(self._queue, call), self.closed)
        finally:
            self._flush(call)

    def _queue(self, call: int, text: str) -> None:
        """Pieces that came in one read from the provider leave in one frame, with no wait for more."""
        if call not in self._unsent:
            self._unsent[call] = []
            asyncio.get_running_loop().call_soon(self._flush, call)
        self._unsent[call].append(text)

    def _flush(self, call: int) -> None:
        if pieces := self._unsent.pop(call, None):
            self.send(call, "".join(pieces), PART)
