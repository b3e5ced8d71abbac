"""The MCP server that an editor starts."""

from pathlib import Path
from typing import Any

from anyio.to_thread import run_sync
from mcp import stdio_server, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from retentive_client import __version__
from retentive_client.errors import RetentiveError
from retentive_client.stdio.bridge import Bridge
from retentive_client.stdio.catalog import CHECK_TOOL, ToolCatalog
from retentive_client.workspace import work_tree_of

Context = ServerRequestContext[Any]


class StdioServer:
    def __init__(self, url: str | None, folder: Path) -> None:
        self._catalog = ToolCatalog(url, in_a_repository=work_tree_of(folder) is not None)
        self._bridge = Bridge(url, folder)
        self._listeners = InMemorySubscriptionBus()

    async def run(self) -> None:
        await run_sync(self._catalog.load)
        server = Server(
            "retentive",
            version=__version__,
            instructions=self._catalog.instructions(),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._listeners),
        )
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, options)

    async def _list_tools(self, _: Context, __: object) -> types.ListToolsResult:
        if self._catalog.fault:
            await run_sync(self._catalog.load)
        return types.ListToolsResult(tools=self._catalog.tools())

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if params.name == CHECK_TOOL:
                await self._reconnect(context)
                return _result(self._catalog.fault or self._catalog.instructions(), failed=bool(self._catalog.fault))
            text = await self._bridge.call(params.name, params.arguments or {}, context.session.report_progress)
        except RetentiveError as error:
            return _result(str(error), failed=True)
        except OSError as error:
            return _result(f"{error.filename} cannot be read ({error.strerror}); check the `path`.", failed=True)
        if self._catalog.fault:
            await self._reconnect(context)
        return _result(text, failed=False)

    async def _reconnect(self, context: Context) -> None:
        before = self._catalog.tools()
        await run_sync(self._catalog.load)
        if self._catalog.tools() != before:
            # Each reaches the clients of one era of the protocol.
            await context.session.send_tool_list_changed()
            await self._listeners.publish(ToolsListChanged())


def _result(text: str, failed: bool) -> types.CallToolResult:
    # A path's bytes need not be UTF-8.
    return types.CallToolResult(
        content=[types.TextContent(text=text.encode(errors="replace").decode())], is_error=failed
    )
