"""`/mcp`. The SDK takes half as long to import as all the rest of the ingress, so the first call loads it."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fastapi import APIRouter, Request, Response
from starlette.routing import BaseRoute

from serve_app.agents.visit import Host
from serve_app.crypto.vault import Vault
from serve_app.http.rpc_faults import MCP_PATH
from serve_app.services import Services

if TYPE_CHECKING:
    from serve_app.agents.protocol import McpServer


def mcp_routes(services: Services, vault: Vault, routes: Sequence[BaseRoute]) -> list[BaseRoute]:
    """`routes` are the ones that the tools translate onto."""
    router, host = APIRouter(), Host(services, vault, routes)
    server: McpServer | None = None

    @router.post(MCP_PATH, include_in_schema=False)
    async def mcp(_: Request) -> Response:
        nonlocal server
        server = server or await asyncio.to_thread(_load_server, host)
        return server

    return router.routes


def _load_server(host: Host) -> "McpServer":
    from serve_app.agents.protocol import McpServer

    return McpServer(host)
