"""The link's wire format: a header of body length, call number and failure flag, then JSON."""

import asyncio
import struct
from typing import cast

import msgspec

from serve_app import errors

_HEADER = struct.Struct("<IQ?")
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
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER.size:
            length, call, failed = _HEADER.unpack_from(buffer)
            end = _HEADER.size + length
            if len(buffer) < end:
                return
            body = buffer[_HEADER.size : end]
            del buffer[:end]
            self.frame_received(call, failed, body)

    def frame_received(self, call: int, failed: bool, body: bytearray) -> None:
        raise NotImplementedError

    def is_open(self) -> bool:
        return not (self.closed.done() or self._transport.is_closing())

    def send(self, call: int, message: object, *, failed: bool = False) -> None:
        if self.is_open():
            body = _encode(message)
            self._transport.write(_HEADER.pack(len(body), call, failed) + body)

    def close(self) -> None:
        self._transport.abort()
