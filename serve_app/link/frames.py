"""The link's wire format: a header of body length, call number and kind, then JSON."""

import asyncio
import struct
from typing import cast

import msgspec

from serve_app import errors
from serve_app.kit.origin import Origin, current_origin

WHOLE, FAILURE, PART, CANCEL, ORIGIN = range(5)
"""The kinds of frame: a request or its reply, an error, a piece sent ahead of the reply, a caller's giving up,
and the request id and tenant behind the next frame, which are two lines of text."""

_HEADER = struct.Struct("<IQB")
_encode = msgspec.json.Encoder().encode
_ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, Exception)}


def error_body(error: errors.RetentiveError) -> object:
    return type(error).__name__, error.detail


def error_from(body: bytearray) -> Exception:
    name, detail = msgspec.json.decode(body, type=tuple[str, str])
    return _ERRORS[name](detail)


class FrameProtocol(asyncio.Protocol):
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._transport: asyncio.Transport | None = None
        self._origin: Origin | None = None
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER.size:
            length, call, kind = _HEADER.unpack_from(buffer)
            end = _HEADER.size + length
            if len(buffer) < end:
                return
            body = buffer[_HEADER.size : end]
            del buffer[:end]
            if kind == ORIGIN:
                request_id, _, tenant = body.decode(errors="replace").partition("\n")
                self._origin = Origin(request_id, tenant)
            else:
                self.frame_received(call, kind, body)
                self._origin = None

    def frame_received(self, call: int, kind: int, body: bytearray) -> None:
        raise NotImplementedError

    def is_open(self) -> bool:
        return bool(self._transport and not (self.closed.done() or self._transport.is_closing()))

    def ask(self, call: int, request: object) -> None:
        """Send a request, and with it whom the running task works for."""
        origin = current_origin.get()
        lines = f"{origin.request_id}\n{origin.tenant}".encode() if origin else b""
        self.send(call, request, WHOLE, lines and _HEADER.pack(len(lines), call, ORIGIN) + lines)

    def send(self, call: int, message: object, kind: int = WHOLE, ahead: bytes = b"") -> None:
        if self._transport and self.is_open():
            body = _encode(message)
            self._transport.write(ahead + _HEADER.pack(len(body), call, kind) + body)

    def close(self) -> None:
        if self._transport:
            self._transport.abort()
