"""The link's wire format: a header of body length, call number and kind, then JSON."""

import asyncio
import struct
from typing import cast

import msgspec

from serve_app import errors
from serve_app.kit.origin import Origin, current_origin
from serve_app.link.keepalive import fail_when_silent

WHOLE, FAILURE, PART, CANCEL, ORIGIN = range(5)
"""The kinds of frame: a request or its reply, an error, a piece sent ahead of the reply, a caller's giving up,
and the request id and tenant behind the next frame, which are two lines of text."""

MAX_FRAME_BYTES = 2**30
FRAME_TIMEOUT_S = 60
"""For the rest of a frame that has begun. A wrong length would otherwise swallow the replies after it."""

_HEADER = struct.Struct("<IQB")
_encode = msgspec.json.Encoder().encode
_ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, Exception)}


def error_body(error: errors.RetentiveError) -> object:
    return type(error).__name__, error.detail


def error_from(body: bytearray) -> Exception:
    name, detail = msgspec.json.decode(body, type=tuple[str, str])
    # A newer peer may know errors that this one does not.
    return _ERRORS.get(name, errors.RetentiveError)(detail)


class FrameProtocol(asyncio.Protocol):
    takes: tuple[int, ...] = (WHOLE, ORIGIN)
    """Any other kind of frame ends the connection."""

    def __init__(self) -> None:
        self._overdue: asyncio.TimerHandle | None = None
        self._buffer = bytearray()
        self._transport: asyncio.Transport | None = None
        self._origin: Origin | None = None
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        fail_when_silent(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._buffer.clear()
        self.closed.set_result(None)

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER.size:
            length, call, kind = _HEADER.unpack_from(buffer)
            if kind not in self.takes or length > MAX_FRAME_BYTES:
                self.close()
                return
            end = _HEADER.size + length
            if len(buffer) < end:
                break
            body = buffer[_HEADER.size : end]
            del buffer[:end]
            if self._overdue:
                self._overdue.cancel()
                self._overdue = None
            if kind == ORIGIN:
                request_id, _, tenant = body.decode(errors="replace").partition("\n")
                self._origin = Origin(request_id, tenant)
                continue
            try:
                self.frame_received(call, kind, body)
            except (ValueError, RecursionError):
                self.close()
                return
            self._origin = None
        if buffer and not self._overdue:
            self._overdue = asyncio.get_running_loop().call_later(FRAME_TIMEOUT_S, self.close)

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
            if len(body) > MAX_FRAME_BYTES:
                raise errors.TooLarge(f"That is more than {MAX_FRAME_BYTES:,} bytes at once; ask for less.")
            self._transport.write(ahead + _HEADER.pack(len(body), call, kind) + body)

    def close(self) -> None:
        if self._transport:
            self._transport.abort()
