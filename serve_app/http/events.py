"""Responses that wait on a model, and that stop it when their client leaves."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol, TypeVar

import msgspec
from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from serve_app.errors import InvalidRequest, RetentiveError
from serve_app.kit.faults import reportable
from serve_app.link.streams import OnText

Outcome = TypeVar("Outcome")
Ending = TypeVar("Ending", contravariant=True)
_encode = msgspec.json.Encoder().encode
_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]


class Frames(Protocol[Ending]):
    def start(self) -> bytes: ...

    def text(self, text: str) -> bytes: ...

    def done(self, outcome: Ending) -> bytes: ...

    def error(self, error: RetentiveError) -> bytes: ...


async def while_connected(request: Request, work: Coroutine[Any, Any, Outcome]) -> Outcome:
    return await _until_disconnect(request.receive, work)


async def _until_disconnect(receive: Receive, work: Coroutine[Any, Any, Outcome]) -> Outcome:
    task = asyncio.create_task(work)
    # The body has been read, so the next message can only say that the client has left.
    left = asyncio.ensure_future(receive())
    left.add_done_callback(lambda _: task.cancel())
    try:
        return await task
    except asyncio.CancelledError:
        if left.done():
            raise InvalidRequest("The connection closed before the answer.") from None
        raise
    finally:
        left.cancel()


class EventStream(Response):
    """Whatever text has queued while the last frame was sent goes out as one, so a slow reader costs only that text."""

    def __init__(self, frames: Frames[Outcome], produce: Callable[[OnText], Coroutine[Any, Any, Outcome]]) -> None:
        self._frames: Frames[Any] = frames
        self._produce = produce
        self.background = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        def write(chunk: bytes, more: bool = True) -> Awaitable[None]:
            return send({"type": "http.response.body", "body": chunk, "more_body": more})

        def queue(text: str) -> None:
            queued.append(text)
            ready.set()

        queued: list[str] = []
        ready, frames = asyncio.Event(), self._frames
        await send({"type": "http.response.start", "status": 200, "headers": list(_HEADERS)})
        await write(frames.start())
        ending = asyncio.create_task(self._ending(receive, queue))
        ending.add_done_callback(lambda _: ready.set())
        try:
            while True:
                await ready.wait()
                ready.clear()
                chunk = frames.text("".join(queued)) if queued else b""
                queued.clear()
                if ending.done():
                    return await write(chunk + ending.result(), more=False)
                await write(chunk)
        finally:
            ending.cancel()

    async def _ending(self, receive: Receive, on_text: OnText) -> bytes:
        try:
            return self._frames.done(await _until_disconnect(receive, self._produce(on_text)))
        except Exception as error:
            return self._frames.error(reportable(error))


def json_line(data: object) -> bytes:
    """Some clients also split lines at these three, which JSON leaves as they are."""
    line = _encode(data)
    if line.isascii():
        return line
    return (
        line.replace(b"\xe2\x80\xa8", b"\\u2028").replace(b"\xe2\x80\xa9", b"\\u2029").replace(b"\xc2\x85", b"\\u0085")
    )
