"""A JSON response with one long array in it, sent as it is read."""

import asyncio
from collections.abc import AsyncIterator, Sequence

import msgspec
from fastapi import Response
from starlette.types import Receive, Scope, Send

from serve_app.kit.faults import reportable

ARRAY = msgspec.Raw(b"[\0]")
"""Marks the array's place in an envelope. No other part of a JSON text can hold a NUL."""
_encode = msgspec.json.Encoder().encode


class _JsonStream(Response):
    def __init__(self, envelope: object, first: Sequence[object], rest: AsyncIterator[Sequence[object]]) -> None:
        self._head, self._tail = _encode(envelope).split(b"\0")
        self._first, self._rest = first, rest
        self.background = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(chunk: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": chunk, "more_body": more})

        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
        await write(self._head + _encode(self._first)[1:-1])
        started = bool(self._first)
        # The body has been read, so the next message can only say that the client has left.
        left = asyncio.ensure_future(receive())
        try:
            async for items in self._rest:
                if left.done():
                    return
                if items:
                    await write(b"," * started + _encode(items)[1:-1])
                    started = True
            await write(self._tail, more=False)
        except Exception as error:
            # Too late for a status. The response is left unfinished, which the client sees as a failure.
            reportable(error)
        finally:
            left.cancel()


async def json_stream(envelope: object, parts: AsyncIterator[Sequence[object]]) -> Response:
    """The first part is read before the status is sent, so that an early fault gets its proper error."""
    return _JsonStream(envelope, await anext(parts, []), parts)
