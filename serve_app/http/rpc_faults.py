"""A refusal of a whole request to `/mcp`, such as for its key."""

MCP_PATH = "/mcp"
_SERVER_ERROR = -32000
_ADVICE = {401: "; ask the user to put a valid key in this MCP server's `Authorization: Bearer` header."}


def rpc_refusal(status: int, detail: str) -> dict[str, object]:
    """MCP clients show an error's text only if it comes as JSON-RPC."""
    message = detail.removesuffix(".") + _ADVICE.get(status, ".")
    return {"jsonrpc": "2.0", "id": None, "error": {"code": _SERVER_ERROR, "message": message}, "detail": detail}
