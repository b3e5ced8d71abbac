"""Builds one ingress replica's application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from serve_app.crypto.vault import Vault
from serve_app.http.bodies import ErrorBody, json_response
from serve_app.http.direct import DirectRoutes
from serve_app.http.gate import Gate
from serve_app.http.openapi import ASSETS_PATH, describe
from serve_app.link.client import Links
from serve_app.memories.endpoints import add_native_routes
from serve_app.memories.routing import ShardRouter
from serve_app.memories.service import MemoryService
from serve_app.metadata.interface import Metadata
from serve_app.metadata.view import ClusterView
from serve_app.settings import Settings
from serve_app.tenants.admission import Admission
from serve_app.tenants.authenticator import Authenticator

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
    native = APIRouter()
    add_native_routes(native, MemoryService(shards, metadata), settings)
    app.router.routes[:0] = native.routes
    app.add_middleware(DirectRoutes, native.routes)
    app.add_exception_handler(HTTPException, _routing_fault)
    app.add_middleware(Gate, Authenticator(vault, metadata, view), Admission(settings, count_replicas), settings)
    app.openapi = cache(lambda: describe(app))  # type: ignore[method-assign]
    return app


async def _routing_fault(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    detail = _ROUTING_FAULTS.get(error.status_code, error.detail)
    return json_response(ErrorBody(detail), error.status_code, dict(error.headers or {}))
