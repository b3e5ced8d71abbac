"""A request's id is its caller's, if that is safe to log and to send back, and otherwise a new one."""

import re
from uuid import uuid4

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send

ID_HEADER = b"x-request-id"
_is_harmless = re.compile(rb"[\w.:=/+-]{1,128}").fullmatch


def request_id_of(headers: dict[bytes, bytes]) -> str:
    given = headers.get(ID_HEADER, b"")
    return given.decode() if _is_harmless(given) else str(uuid4())


def screening() -> list[Middleware]:
    """The configs put this ahead of Serve, which logs and sends back any id, and makes one where there is none."""
    return [Middleware(_Screen)]


class _Screen:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = [value for name, value in scope["headers"] if name == ID_HEADER]
        if given and (len(given) > 1 or not _is_harmless(given[0])):
            scope["headers"] = [header for header in scope["headers"] if header[0] != ID_HEADER]
        await self._app(scope, receive, send)
