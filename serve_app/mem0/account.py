"""Ping, which every Mem0 client starts with, and the routes that only an LLM could answer."""

from fastapi import APIRouter, Request, Response
from msgspec import Struct

from serve_app.errors import InvalidRequest
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.services import Services

_UNSUPPORTED = {
    "/v1/summary": "Summaries",
    "/v2/entities/user/{name:path}/profile": "Profiles",
    "/v2/profiles/{rest:path}": "Profiles",
}


class Ping(Struct):
    status: str
    org_id: str
    project_id: str
    user_email: str


def add_account_routes(router: APIRouter, services: Services) -> None:
    @router.get("/v1/ping", **documented(Ping, parameters=("org_id", "project_id")))
    async def ping(request: Request) -> Response:
        """The project that this key works in, or the one that is asked for."""
        call = call_of(request)
        given = call.parameters()
        scope = (await services.projects.reach(call.caller, given.get("org_id"), given.get("project_id"))).scope()
        # The clients send this address to Mem0's telemetry, so it is nobody's.
        return json_response(Ping("ok", scope.org_id, scope.project_id, "key@retentive.invalid"))

    for path, feature in _UNSUPPORTED.items():
        _refuse(router, path, feature)


def _refuse(router: APIRouter, path: str, feature: str) -> None:
    @router.api_route(path, methods=["GET", "POST"], include_in_schema=False)
    async def unsupported(_: Request) -> Response:
        raise InvalidRequest(f"{feature} are not supported by this server.")
