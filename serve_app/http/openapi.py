"""Describes routes to OpenAPI from the msgspec types that they really use."""

import re
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from serve_app.http.dialects import ErrorBody

DOCS_PATHS = ("/docs", "/openapi.json")
ASSETS_PATH = "/docs/assets"

_REF = "#/components/schemas/{name}"
_PART = re.compile(r"{(\w+)}")
_TEXT = {"type": "string"}
_ERRORS = {
    400: "The request is invalid",
    401: "The key is missing, unknown or revoked",
    403: "The key does not allow this",
    404: "There is no such record",
    408: "The body came too slowly",
    413: "The request is too large",
    429: "The tenant is over its rate limit, or its queue is full",
    503: "A part of the service is down; try again",
}
_WHOLE_NUMBER, _FLAG = {"type": "integer", "minimum": 1}, {"type": "boolean"}
_PARAMETER_TYPES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("page", "page_size", "limit", "top_k", "before"), _WHOLE_NUMBER),
    **dict.fromkeys(("purge", "hard", "count_all", "delete_linked", "flagged"), _FLAG),
    **dict.fromkeys(("show_expired", "include_merged", "latest_only"), _FLAG),
    **dict.fromkeys(("filters", "metadata"), _TEXT | {"description": "A JSON object."}),
}
"""Of the query parameters that are not plain text. A name means the same on every route."""
_SHAPE, _FINAL_SLASH = "x-shape", "x-final-slash"
_shapes: dict[object, int] = {}


def documented(
    response: object,
    body: object = None,
    *,
    parameters: tuple[str, ...] = (),
    public: bool = False,
    error: type = ErrorBody,
    final_slash: bool = False,
) -> dict[str, Any]:
    """Keyword arguments for a FastAPI route decorator. With `final_slash`, the route insists on one."""
    errors = {status: text for status, text in _ERRORS.items() if not public or status == 503}
    if error is not ErrorBody and not public:
        errors[502] = "The provider failed"
    responses = {status: {"description": text, **_content(error)} for status, text in errors.items()}
    extra: dict[str, Any] = {"security": [] if public else [{"key": []}], _FINAL_SLASH: final_slash}
    if body:
        extra["requestBody"] = {"required": True, **_content(body)}
    if parameters:
        extra["parameters"] = [
            {"name": name, "in": "query", "schema": _PARAMETER_TYPES.get(name, _TEXT)} for name in parameters
        ]
    return {
        "responses": {200: {"description": "Done", **_content(response)}, **responses},
        "openapi_extra": extra,
    }


def describe(app: FastAPI) -> dict[str, Any]:
    schema = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    # All at once, so that two types of one name are told apart.
    references, components = msgspec.json.schema_components(_shapes, ref_template=_REF)
    paths: dict[str, dict[str, Any]] = {}
    for path, operations in schema["paths"].items():
        parts = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in _PART.findall(path)]
        for method, operation in operations.items():
            operation["parameters"] = parts + operation.get("parameters", [])
            for message in (operation.get("requestBody", {}), *operation["responses"].values()):
                for content in message.get("content", {}).values():
                    if _SHAPE in content:
                        content["schema"] = references[content.pop(_SHAPE)]
            paths.setdefault(path + "/" * operation.pop(_FINAL_SLASH, False), {})[method] = operation
    schemes = {"key": {"type": "http", "scheme": "bearer"}}
    return schema | {"paths": paths, "components": {"schemas": components, "securitySchemes": schemes}}


def _content(shape: object) -> dict[str, Any]:
    return {"content": {"application/json": {_SHAPE: _shapes.setdefault(shape, len(_shapes))}}}
