"""What FastAPI itself does with a fault."""

from fastapi import Request, Response
from fastapi.telemetry import TelemetryConfig
from starlette.exceptions import HTTPException

from serve_app.errors import RetentiveError
from serve_app.http.bodies import json_response

NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
"""It would hand URLs and exception texts to any OpenTelemetry provider in the process."""
_DETAILS = {"Not Found": "There is no such route.", "Method Not Allowed": "This route does not take that method."}
_CODES = {kind.status: kind.code for kind in reversed(RetentiveError.__subclasses__())} | {405: "METHOD_NOT_ALLOWED"}


async def routing_fault(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    detail, status = _DETAILS.get(str(error.detail), error.detail), error.status_code
    return any_apis_error(detail, status, _CODES.get(status, "INVALID_REQUEST"), dict(error.headers or {}))


def any_apis_error(detail: str, status: int, code: str, headers: dict[str, str] | None = None) -> Response:
    """The caller could have meant any of the APIs, so this has the fields of them all."""
    return json_response({"detail": detail, "error": detail, "status": status, "code": code}, status, headers)
