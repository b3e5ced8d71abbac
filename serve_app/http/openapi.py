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
    413: "The request is too large",
    429: "The tenant is over its rate limit, or its queue is full",
    503: "A part of the service is down; try again",
}
_components: dict[str, Any] = {}


def documented(
    response: object,
    body: object = None,
    *,
    parameters: tuple[str, ...] = (),
    public: bool = False,
    error: type = ErrorBody,
) -> dict[str, Any]:
    """Keyword arguments for a FastAPI route decorator."""
    errors = {status: text for status, text in _ERRORS.items() if not public or status == 503}
    if error is not ErrorBody and not public:
        errors[502] = "The provider failed"
    responses = {status: {"description": text, **_content(error)} for status, text in errors.items()}
    extra: dict[str, Any] = {"security": [] if public else [{"key": []}]}
    if body:
        extra["requestBody"] = {"required": True, **_content(body)}
    if parameters:
        extra["parameters"] = [{"name": name, "in": "query", "schema": _TEXT} for name in parameters]
    return {
        "responses": {200: {"description": "Done", **_content(response)}, **responses},
        "openapi_extra": extra,
    }


def describe(app: FastAPI) -> dict[str, Any]:
    schema = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    for path, operations in schema["paths"].items():
        parts = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in _PART.findall(path)]
        for operation in operations.values():
            operation["parameters"] = parts + operation.get("parameters", [])
    schema["components"] = {
        "schemas": _components,
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    return schema


def _content(shape: object) -> dict[str, Any]:
    (reference,), components = msgspec.json.schema_components([shape], ref_template=_REF)
    _components.update(components)
    return {"content": {"application/json": {"schema": reference}}}
