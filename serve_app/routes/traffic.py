"""The route for a tenant's traffic and latency over time."""

from fastapi import APIRouter, Request, Response

from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.http.values import choose
from serve_app.kit.times import now_us
from serve_app.services import Services
from serve_app.traffic.report import Traffic, report_traffic
from serve_app.traffic.repository import SPANS


def add_traffic_routes(router: APIRouter, services: Services) -> None:
    @router.get("/api/v1/traffic", **documented(Traffic, parameters=("span",)))
    async def traffic(request: Request) -> Response:
        """The tenant's requests at all replicas, by kind, over the last `hour`, `day` or `week`."""
        call = call_of(request)
        call.caller.require_whole_tenant()
        span = SPANS[choose("span", call.parameters().get("span"), tuple(SPANS))]
        await services.traffic.write()
        return json_response(await services.desk.run(call.caller, report_traffic, span, now_us()))
