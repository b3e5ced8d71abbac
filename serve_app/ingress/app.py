"""Builds one ingress replica's application."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute

from serve_app.access.admission import Admission
from serve_app.access.authenticator import Authenticator
from serve_app.agents.endpoints import mcp_routes
from serve_app.blocks.monitor import Monitor
from serve_app.chat.account_endpoints import add_gateway_account_routes
from serve_app.chat.discovery import add_discovery_routes
from serve_app.chat.native import add_chat_routes
from serve_app.chat.openai_endpoints import add_openai_routes
from serve_app.code.service import CodeService
from serve_app.console.endpoints import add_console_routes
from serve_app.crypto.vault import Vault
from serve_app.desk.cache import DeskCache
from serve_app.desk.client import Desk
from serve_app.desk.interface import Metadata
from serve_app.desk.view import ClusterView
from serve_app.extraction.distiller import Distiller
from serve_app.extraction.service import Extractor
from serve_app.gateway.meter import Meter
from serve_app.gateway.service import AdapterHosts, Gateway
from serve_app.gateway.targets import Targets
from serve_app.governance.directory import ProjectDirectory
from serve_app.http.faults import NO_TELEMETRY, routing_fault
from serve_app.http.openapi import ASSETS_PATH, describe
from serve_app.ingress.answering import Onlookers
from serve_app.ingress.direct import DirectRoutes
from serve_app.ingress.gate import Gate
from serve_app.link.client import Links
from serve_app.live.channel import Channel
from serve_app.live.hub import Hub
from serve_app.mem0.account import add_account_routes
from serve_app.mem0.adding import add_adding_routes
from serve_app.mem0.consolidating import add_consolidating_routes
from serve_app.mem0.deleting import add_deleting_routes
from serve_app.mem0.editing import add_editing_routes
from serve_app.mem0.feedback import add_feedback_routes
from serve_app.mem0.finding import add_finding_routes
from serve_app.memories.reader import MemoryReader
from serve_app.memories.routing import ShardRouter
from serve_app.memories.service import MemoryService
from serve_app.monitoring.scrape import Peers, Scraper
from serve_app.monitoring.tallies import Tallies
from serve_app.native.endpoints import add_native_routes
from serve_app.plugins.hosting import PluginHost
from serve_app.plugins.registry import Plugins, plugins_of
from serve_app.routes.blocks import add_block_routes
from serve_app.routes.code import add_code_routes
from serve_app.routes.entities import add_entity_routes
from serve_app.routes.exports import add_export_routes
from serve_app.routes.governance import add_governance_routes
from serve_app.routes.imports import add_import_routes
from serve_app.routes.ledger import add_event_routes
from serve_app.routes.live import socket_route
from serve_app.routes.operators import add_operator_routes
from serve_app.routes.overview import add_overview_routes
from serve_app.routes.tenants import add_key_routes
from serve_app.routes.traffic import add_traffic_routes
from serve_app.routes.webhooks import add_webhook_routes
from serve_app.services import Services
from serve_app.settings import Settings
from serve_app.traffic.counter import TrafficCounter

_ROUTES = [
    ("Native", add_native_routes),
    ("Mem0: memories", add_adding_routes),
    ("Mem0: memories", add_finding_routes),
    ("Mem0: memories", add_editing_routes),
    ("Mem0: memories", add_feedback_routes),
    ("Mem0: memories", add_consolidating_routes),
    ("Mem0: memories", add_deleting_routes),
    ("Mem0: account", add_account_routes),
    ("Code", add_code_routes),
    ("Entities", add_entity_routes),
    ("Events", add_event_routes),
    ("Import and export", add_import_routes),
    ("Import and export", add_export_routes),
    ("Organisations and projects", add_governance_routes),
    ("Keys", add_key_routes),
    ("Webhooks", add_webhook_routes),
    ("Overview", add_overview_routes),
    ("Overview", add_traffic_routes),
    ("Health", add_operator_routes),
    ("Console", add_console_routes),
    ("Gateway", add_chat_routes),
    ("Gateway", add_openai_routes),
    ("Gateway", add_discovery_routes),
    ("Gateway", add_gateway_account_routes),
]


def build_app(
    settings: Settings,
    vault: Vault,
    metadata: Metadata,
    adapters: AdapterHosts,
    node_id: str,
    count_replicas: Callable[[], int],
    peers: Peers,
    embedded: Plugins | None = None,
    *,
    server_sends_id: bool = False,
) -> FastAPI:
    view, links = ClusterView(metadata), Links(vault.link_authority, node_id)
    shards, desk = ShardRouter(view, links), Desk(metadata, vault.transit, view, count_replicas)
    answers, authenticator = DeskCache(desk, view), Authenticator(vault, metadata, view)
    projects, reader = ProjectDirectory(answers, settings), MemoryReader(shards)
    memories = MemoryService(shards, metadata, projects)
    gateway = Gateway(settings, Targets(settings, vault), answers, Meter(desk), adapters, links)
    distiller = Distiller(gateway, projects, memories, reader, settings.extraction_chars)
    extractor = Extractor(settings, distiller, memories, projects, desk, metadata)
    code = CodeService(settings, shards, projects)
    traffic, tallies = TrafficCounter(desk), Tallies(settings.metrics_tenants)
    scraper = Scraper(tallies, peers)
    services = Services(
        settings, memories, reader, projects, desk, authenticator, gateway, extractor, code, traffic, scraper
    )
    channel, plugins = Channel(settings, vault.transit), plugins_of(settings, embedded)
    monitor, hub = Monitor(services, channel, metadata), Hub(settings, channel, authenticator, view)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        for part in (view, shards, gateway, extractor.jobs, monitor.jobs, hub, traffic):
            part.start()
        async with host.app.router.lifespan_context(host.app):
            yield
        for part in (hub, monitor.jobs, extractor.jobs):
            part.stop()
        await gateway.stop()
        await traffic.stop()
        await channel.stop()
        shards.stop()
        view.stop()

    # The documentation page brings its own scripts, so that a browser calls no CDN.
    app = FastAPIOffline(
        title="Retentive",
        version=version("retentive"),
        description="Store text, find it by meaning, and erase it for good.",
        lifespan=lifespan,
        redirect_slashes=False,
        telemetry=NO_TELEMETRY,
        redoc_url=None,
        static_url=ASSETS_PATH,
        swagger_ui_parameters={"validatorUrl": None},
    )
    routes: list[BaseRoute] = [socket_route(hub)]
    block_routes: Callable[[APIRouter, Services], None] = partial(add_block_routes, monitor=monitor)
    for tag, add_routes in [*_ROUTES, ("Blocks", block_routes)]:
        router = APIRouter(tags=[tag], generate_unique_id_function=_operation_id)
        add_routes(router, services)
        routes += router.routes
    routes += mcp_routes(services, vault, routes)
    app.router.routes[:0] = routes
    host = PluginHost(plugins, services, [getattr(route, "path", "") for route in app.router.routes])
    if plugins.routers:
        app.router.default = host
    app.add_middleware(DirectRoutes, routes)
    app.add_exception_handler(HTTPException, routing_fault)
    onlookers = Onlookers(tallies, traffic, settings.slow_request_s, server_sends_id)
    app.add_middleware(
        Gate, authenticator, Admission(settings, count_replicas), settings, plugins.public_paths, onlookers
    )
    app.state.scraper = scraper
    app.openapi = cache(lambda: describe(app))  # type: ignore[method-assign]
    return app


def _operation_id(route: APIRoute) -> str:
    return re.sub(r"\W+", "_", f"{min(route.methods or ()).lower()}{route.path_format}").strip("_")
