"""The server's `/mcp`. It keeps no session, so each call is one request, with the client's back-off and errors."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter

from retentive_client.errors import RetentiveError
from retentive_client.transport import Answer, Transport

PROTOCOL_VERSION = "2026-07-28"
SCOPE_HEADER = "Retentive-Scope"
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": PROTOCOL_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}


@dataclass(frozen=True)
class Catalog:
    instructions: str
    tools: list[dict[str, Any]]


@dataclass(frozen=True)
class _Reply:
    result: dict[str, Any] | None = None
    error: dict[str, Any] | None = None


class RemoteTools:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def catalog(self) -> Catalog:
        return Catalog(self._ask("server/discover")["instructions"], self._ask("tools/list")["tools"])

    def call(self, name: str, arguments: dict[str, Any], scope: str | None) -> str:
        """The tool's answer, as JSON. Its refusal is raised."""
        headers = {"Mcp-Name": name} | ({SCOPE_HEADER: quote(scope, errors="replace")} if scope else {})
        result = self._ask("tools/call", {"name": name, "arguments": arguments}, headers)
        text = "\n".join(part["text"] for part in result["content"])
        if result.get("isError"):
            raise RetentiveError(text)
        return text

    def read(self, name: str, arguments: dict[str, Any], scope: str | None, answer: type[Answer]) -> Answer:
        return TypeAdapter(answer).validate_json(self.call(name, arguments, scope))

    def user_of(self, scope: str | None) -> str:
        """Only the server knows whether the key is tied to a user."""
        return self.read("get_scope", {}, scope, dict[str, str])["user_id"]

    def _ask(
        self, method: str, params: dict[str, Any] | None = None, headers: dict[str, str] | None = None
    ) -> dict[str, Any]:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**(params or {}), "_meta": _ENVELOPE}}
        headers = {"MCP-Protocol-Version": PROTOCOL_VERSION, "Mcp-Method": method, **(headers or {})}
        reply = self._transport.send("POST /mcp", _Reply, message, headers)
        if reply.result is None:
            cause = (reply.error or {}).get("message", "no result")
            raise RetentiveError(f"{self._transport.url}/mcp did not answer {method} ({cause}); check the address.")
        return reply.result
