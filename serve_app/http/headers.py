"""The headers that a response gets for its path alone. Keys travel in no cookie, so any origin may call."""

from collections.abc import Awaitable

from fastapi import Response
from starlette.types import Message, Send

from serve_app.http.dialects import GATEWAY_VERSIONS, dialect_of

_ANY_ORIGIN = b"access-control-allow-origin", b"*"


def with_headers(send: Send, path: str, cross_origin: bool) -> Send:
    added = [_ANY_ORIGIN] if cross_origin else []
    if dialect_of(path) in ("gateway", "openai"):
        added.append((b"x-api-version", GATEWAY_VERSIONS[path.split("/")[1]].encode()))

    def sending(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message["headers"] = [*message.get("headers", ()), *added]
        return send(message)

    return sending


def preflight(headers: dict[bytes, bytes]) -> Response:
    """SDKs in a browser send headers of their own, so whichever are asked for are allowed too."""
    asked = headers.get(b"access-control-request-headers", b"").decode("latin-1").lower().replace(",", " ").split()
    others = [name for name in asked if name not in ("authorization", "content-type")]
    patch = ", PATCH" if headers.get(b"access-control-request-method") == b"PATCH" else ""
    allowed = {
        "Access-Control-Allow-Methods": f"GET, POST, PUT, DELETE, OPTIONS{patch}",
        "Access-Control-Allow-Headers": ", ".join(["Authorization", "Content-Type", *others]),
        "Access-Control-Max-Age": "7200",
    }
    return Response(status_code=204, headers=allowed)
