"""The official MCP client, on either transport."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Agent:
    def __init__(self, client: Client) -> None:
        self.client = client

    async def call(self, tool: str, **arguments: object) -> Any:
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return json.loads(result.content[0].text)

    async def refusal(self, tool: str, **arguments: object) -> str:
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert result.is_error, content.text
        assert content.text.endswith(".") and "\n" not in content.text and ". " not in content.text, content.text
        return content.text

    async def add(self, text: str, **arguments: object) -> str:
        return (await self.call("add_memory", text=text, **arguments))["results"][0]["id"]

    async def texts(self, **arguments: object) -> list[str]:
        return sorted(memory["memory"] for memory in (await self.call("get_memories", **arguments))["results"])

    async def tools(self) -> dict[str, Any]:
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}


@asynccontextmanager
async def over_http(url: str, key: str, mode: str = "auto", **headers: str) -> AsyncIterator[Agent]:
    sent = {"Authorization": f"Bearer {key}"} | {name.replace("_", "-"): value for name, value in headers.items()}
    async with (
        httpx2.AsyncClient(headers=sent) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Agent(client)
