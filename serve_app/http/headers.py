"""The headers that a response gets for its path alone. Keys travel in no cookie, so any origin may call."""

from fastapi import Response

from serve_app.http.dialects import GATEWAY_VERSIONS, dialect_of
from serve_app.http.request_ids import ID_HEADER

_ANY_ORIGIN = b"access-control-allow-origin", b"*"
_READABLE_ID = b"access-control-expose-headers", ID_HEADER


def headers_for(path: str, cross_origin: bool, from_browser: bool) -> list[tuple[bytes, bytes]]:
    added = [_ANY_ORIGIN] if cross_origin else []
    if cross_origin and from_browser:
        added.append(_READABLE_ID)
    if dialect_of(path) in ("gateway", "openai"):
        added.append((b"x-api-version", GATEWAY_VERSIONS[path.split("/")[1]].encode()))
    return added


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
