"""What the gate hands to a route."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote

from fastapi import Request
from msgspec import Raw
from starlette.requests import HTTPConnection

from serve_app.errors import InvalidRequest, TooLarge
from serve_app.http.bodies import Body, decode_body, decode_object
from serve_app.records.callers import Caller, Role

SCOPE_KEY = "retentive.call"
SOCKET_PATH = "/api/ws"
ANONYMOUS = Caller(-1, Role.VIEWER)
"""The caller of a public plug-in route."""
MAX_RECORD_BYTES = 2**20
MAX_RECORD_NESTING = 32


@dataclass(frozen=True, slots=True)
class Call:
    caller: Caller
    body: bytes
    arrived_at: float
    path: str
    """Still percent-encoded, with one slash at the start and none at the end."""
    had_final_slash: bool
    query_string: bytes
    has_mem0_header: bool

    @property
    def from_mem0_client(self) -> bool:
        return self.has_mem0_header or self.path.startswith(("/v3/", "/v2/entities/"))

    def decode(self, shape: type[Body]) -> Body:
        return decode_body(self.body, shape)

    def decode_loosely(self, shape: type[Body]) -> Body:
        """No body counts as an empty one, and numbers and booleans may come as strings."""
        return decode_body(self.body if self.has_body() else b"{}", shape, strict=False)

    def decode_record(self, shape: type[Body]) -> Body:
        """A small body, which may have free-form parts."""
        if len(self.body) > MAX_RECORD_BYTES:
            raise TooLarge(f"This route takes a body of at most {MAX_RECORD_BYTES:,} bytes.")
        record = self.decode_loosely(shape)
        decode_object("body", self.decode_loosely(Raw), MAX_RECORD_NESTING)
        return record

    def has_body(self) -> bool:
        return self.body.strip() not in (b"", b"{}", b"null")

    def parameter_lists(self) -> dict[str, list[str]]:
        try:
            return parse_qs(self.query_string.decode(), keep_blank_values=True, errors="strict")
        except ValueError:
            raise InvalidRequest("The query string is not valid UTF-8.") from None

    def parameters(self) -> dict[str, str]:
        given = self.parameter_lists() if self.query_string else {}
        for name, values in given.items():
            if len(values) > 1 and name not in ("fields", "categories"):
                raise InvalidRequest(f"`{name[:80]}` is given more than once.")
        return {name: values[0] for name, values in given.items()}

    def delete_parameters(
        self, known: Collection[str], ignored: Collection[str] = (), body: bool = False
    ) -> dict[str, str]:
        """What a delete does not understand might have narrowed it, so it is refused."""
        if self.has_body() and not body:
            raise InvalidRequest("This delete takes its parameters in the query string, and no body.")
        given = self.parameters()
        for name in given:
            if name not in known and name not in ignored:
                takes = ", ".join(known) or "none"
                raise InvalidRequest(f"Unknown parameter `{name[:80]}`; this delete takes {takes}.")
        return {name: value for name, value in given.items() if name in known}

    def latency_ms(self) -> float:
        return round((time.perf_counter() - self.arrived_at) * 1000, 3)


def call_of(request: HTTPConnection) -> Call:
    call: Call = request.scope[SCOPE_KEY]
    return call


def path_part(request: Request, name: str) -> str:
    """Routes match the path as it was sent, so that an id may hold an encoded slash."""
    try:
        part = unquote(request.path_params[name].encode("latin-1"), errors="strict")
    except UnicodeError:
        raise InvalidRequest("The path is not valid UTF-8.") from None
    return part.replace("\0", "\ufffd")
