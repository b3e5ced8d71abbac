"""The tools behind the official SDK's streamable HTTP transport, with no state between requests."""

import logging
from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import Request, Response
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from serve_app.agents.catalog import INSTRUCTIONS, TOOLS, tool_named
from serve_app.agents.tools import Tool
from serve_app.agents.visit import Host, Visit
from serve_app.http.replaying import replaying
from serve_app.kit.faults import reportable

Context = ServerRequestContext[Any, Request]

# The SDK logs validation errors, which quote what was sent. A tool's own faults go through `reportable`.
for _name in ("mcp.server", "mcp.shared"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class McpServer(Response):
    """A response, so that a route can hand its request over."""

    def __init__(self, host: Host) -> None:
        self.background = None
        self._host = host
        self._tools = list(map(_described, TOOLS))
        self._server = Server(
            "retentive",
            version=version("retentive"),
            instructions=INSTRUCTIONS,
            # No argument travels in a header. Without this, each call would list the tools to find that out.
            get_tool_input_schema=lambda _: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        # Its one default hands error texts to any OpenTelemetry provider in the process.
        self._server.middleware.clear()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Host and Origin go unchecked: a rebound browser would still have no key.
        transport = StreamableHTTPSessionManager(
            self._server,
            json_response=True,
            stateless=True,
            max_request_body_size=self._host.services.settings.max_body_bytes,
        )
        async with transport.run():
            await transport.handle_request(scope, replaying(scope, receive), send)

    async def _list_tools(self, _: Context, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=self._tools)

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        assert context.request
        try:
            result = await tool_named(params.name).call(Visit(self._host, context.request), params.arguments or {})
            text, failed = msgspec.json.encode(result).decode(), False
        except Exception as error:
            text, failed = reportable(error).detail, True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)


def _described(tool: Tool[Any]) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.effect == "reads", destructive_hint=tool.effect == "destroys", open_world_hint=False
    )
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema(), annotations=hints)
