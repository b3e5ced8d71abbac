"""A request's id is its caller's, if that is safe to log and to send back, and otherwise a new one."""

import re
from random import getrandbits

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send

ID_HEADER = b"x-request-id"
_is_harmless = re.compile(rb"[\w.:=/+-]{1,128}").fullmatch


def request_id_of(headers: dict[bytes, bytes]) -> str:
    given = headers.get(ID_HEADER, b"")
    return (given if _is_harmless(given) else _new_id()).decode()


def _new_id() -> bytes:
    return b"%032x" % getrandbits(128)


def screening() -> list[Middleware]:
    """The configs put this ahead of Serve, which would log and send back any id."""
    return [Middleware(_Screen)]


class _Screen:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = [value for name, value in scope["headers"] if name == ID_HEADER]
        if len(given) != 1 or not _is_harmless(given[0]):
            others = [header for header in scope["headers"] if header[0] != ID_HEADER] if given else scope["headers"]
            scope["headers"] = [*others, (ID_HEADER, _new_id())]
        await self._app(scope, receive, send)
