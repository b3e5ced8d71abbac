"""Builds one ingress replica's application."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from serve_app.crypto.vault import Vault
from serve_app.entities.endpoints import add_entity_routes
from serve_app.exports.endpoints import add_export_routes
from serve_app.governance.directory import ProjectDirectory
from serve_app.governance.endpoints import add_governance_routes
from serve_app.http.bodies import ErrorBody, json_response
from serve_app.http.direct import DirectRoutes
from serve_app.http.gate import Gate
from serve_app.http.openapi import ASSETS_PATH, describe
from serve_app.http.services import Services
from serve_app.imports.endpoints import add_import_routes
from serve_app.ledger.endpoints import add_event_routes
from serve_app.link.client import Links
from serve_app.mem0.account import add_account_routes
from serve_app.mem0.adding import add_adding_routes
from serve_app.mem0.deleting import add_deleting_routes
from serve_app.mem0.editing import add_editing_routes
from serve_app.mem0.finding import add_finding_routes
from serve_app.memories.endpoints import add_native_routes
from serve_app.memories.reader import MemoryReader
from serve_app.memories.routing import ShardRouter
from serve_app.memories.service import MemoryService
from serve_app.metadata.desk import Desk
from serve_app.metadata.interface import Metadata
from serve_app.metadata.view import ClusterView
from serve_app.settings import Settings
from serve_app.tenants.admission import Admission
from serve_app.tenants.authenticator import Authenticator
from serve_app.tenants.endpoints import add_key_routes
from serve_app.webhooks.endpoints import add_webhook_routes

_ROUTES = [
    ("Native", add_native_routes),
    ("Mem0: memories", add_adding_routes),
    ("Mem0: memories", add_finding_routes),
    ("Mem0: memories", add_editing_routes),
    ("Mem0: memories", add_deleting_routes),
    ("Mem0: account", add_account_routes),
    ("Entities", add_entity_routes),
    ("Events", add_event_routes),
    ("Import and export", add_import_routes),
    ("Import and export", add_export_routes),
    ("Organisations and projects", add_governance_routes),
    ("Keys", add_key_routes),
    ("Webhooks", add_webhook_routes),
]
_ROUTING_FAULTS = {404: "There is no such route.", 405: "This route does not take that method."}


def build_app(
    settings: Settings, vault: Vault, metadata: Metadata, node_id: str, count_replicas: Callable[[], int]
) -> FastAPI:
    view = ClusterView(metadata)
    shards = ShardRouter(view, Links(vault.link_authority, node_id))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        view.start()
        shards.start()
        yield
        shards.stop()
        view.stop()

    # The documentation page brings its own scripts, so that a browser calls no CDN.
    app = FastAPIOffline(
        title="Retentive",
        version=version("retentive"),
        description="Store text, find it by meaning, and erase it for good.",
        lifespan=lifespan,
        redirect_slashes=False,
        # It would hand URLs and exception texts to any OpenTelemetry provider in the process.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redoc_url=None,
        static_url=ASSETS_PATH,
        swagger_ui_parameters={"validatorUrl": None},
    )
    desk = Desk(metadata, vault.transit, view, count_replicas)
    projects = ProjectDirectory(desk, view)
    services = Services(settings, MemoryService(shards, metadata, desk, projects), MemoryReader(shards), projects, desk)
    routes = []
    for tag, add_routes in _ROUTES:
        router = APIRouter(tags=[tag], generate_unique_id_function=_operation_id)
        add_routes(router, services)
        routes += router.routes
    app.router.routes[:0] = routes
    app.add_middleware(DirectRoutes, routes)
    app.add_exception_handler(HTTPException, _routing_fault)
    app.add_middleware(Gate, Authenticator(vault, metadata, view), Admission(settings, count_replicas), settings)
    app.openapi = cache(lambda: describe(app))  # type: ignore[method-assign]
    return app


def _operation_id(route: APIRoute) -> str:
    return re.sub(r"\W+", "_", f"{min(route.methods or ()).lower()}{route.path_format}").strip("_")


async def _routing_fault(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    detail = _ROUTING_FAULTS.get(error.status_code, error.detail)
    return json_response(ErrorBody.at(request.scope["path"], detail), error.status_code, dict(error.headers or {}))
