"""Which API a path belongs to, and so how its errors are written."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from serve_app.errors import Overloaded, RetentiveError, Unauthorized
from serve_app.http.rpc_faults import MCP_PATH, rpc_refusal

Dialect = Literal["native", "mem0", "gateway", "openai", "mcp"]
_PREFIXES: tuple[tuple[Dialect, tuple[str, ...]], ...] = (
    ("native", ("/v1/blink/", "/health/")),
    ("openai", ("/v1/chat/completions/", "/v1/models/")),
    ("mcp", (f"{MCP_PATH}/",)),
    ("mem0", ("/api/v1/",)),
    ("gateway", ("/v1/chat/", "/v1/adapters/", "/v1/health/", "/api/")),
)
GATEWAY_VERSIONS = {"v1": "1.0.0", "api": "0.3.0-alpha"}


class ErrorBody(Struct):
    detail: str
    error: str | UnsetType = UNSET
    """The same again, outside the native routes, where some of Mem0's integrations look for it."""


class GatewayError(Struct):
    error: str
    status: int
    code: str


class _OpenAiFault(Struct):
    message: str
    type: str
    code: str
    param: None = None


class OpenAiError(Struct):
    error: _OpenAiFault


def dialect_of(path: str) -> Dialect:
    path += "/"
    for dialect, prefixes in _PREFIXES:
        if path.startswith(prefixes):
            return dialect
    return "mem0"


def error_body(error: RetentiveError, dialect: Dialect) -> object:
    match dialect:
        case "native":
            return ErrorBody(error.detail)
        case "mem0":
            return ErrorBody(error.detail, error.detail)
        case "mcp":
            return rpc_refusal(error.status, error.detail)
        case "gateway":
            text = "Unauthorized" if isinstance(error, Unauthorized) else error.detail
            return GatewayError(text, error.status, error.code)
    kind = "api_error" if error.status >= 500 else "invalid_request_error"
    return OpenAiError(
        _OpenAiFault(error.detail, "rate_limit_error" if isinstance(error, Overloaded) else kind, error.code)
    )
