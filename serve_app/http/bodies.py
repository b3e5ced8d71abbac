"""JSON in and out."""

from codecs import BOM_UTF8
from typing import Any, TypeVar

import msgspec
from fastapi import Response

from serve_app.errors import InvalidRequest, Overloaded, RetentiveError, Unauthorized, Unavailable, invalid_field
from serve_app.http.dialects import dialect_of, error_body

Body = TypeVar("Body")
_encode = msgspec.json.Encoder().encode


class Message(msgspec.Struct):
    message: str


def decode_body(body: bytes, shape: type[Body], strict: bool = True) -> Body:
    try:
        return msgspec.json.decode(body.removeprefix(BOM_UTF8), type=shape, strict=strict)
    except msgspec.ValidationError as error:
        raise invalid_field(error) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        fault = str(error).removeprefix("JSON is malformed: ")
        raise InvalidRequest(f"The body is not valid JSON in UTF-8: {fault}.") from None
    except RecursionError:
        raise InvalidRequest("The body is nested too deeply.") from None


def decode_object(field: str, raw: msgspec.Raw, max_nesting: int) -> dict[str, Any]:
    """Parse a free-form field, which may be absent or null."""
    too_deep = InvalidRequest(f"`{field}` is nested more than {max_nesting} levels deep.")
    try:
        value = (msgspec.json.decode(raw, type=dict[str, Any] | None) if raw else None) or {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidRequest(f"`{field}` is not a valid JSON object: {error}.") from None
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [value]
    for _ in range(max_nesting):
        children = (child for node in level for child in (node.values() if type(node) is dict else node))
        level = [child for child in children if type(child) in (dict, list)]
        if not level:
            return value
    raise too_deep


def json_response(body: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(_encode(body), status, headers, "application/json")


def error_response(error: RetentiveError, path: str) -> Response:
    headers = {}
    if isinstance(error, Overloaded):
        headers["Retry-After"] = str(error.retry_after_s)
    elif isinstance(error, Unavailable):
        headers["Retry-After"] = "1"
    elif isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    return json_response(error_body(error, dialect_of(path)), error.status, headers)
