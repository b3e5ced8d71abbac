"""The routes for whoever runs the cluster: health and metrics."""

import hmac

from fastapi import APIRouter, Request, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from serve_app.errors import NotFound, Unauthorized
from serve_app.http.bodies import json_response
from serve_app.http.openapi import documented
from serve_app.memories.schemas import Health
from serve_app.services import Services

LIVE_PATH, READY_PATH, METRICS_PATH = "/health/live", "/health/ready", "/metrics"


def add_operator_routes(router: APIRouter, services: Services) -> None:
    setting = services.settings.metrics_token
    metrics_token = setting.get_secret_value().strip().encode() if setting else b""

    @router.get(LIVE_PATH, **documented(Health, public=True))
    async def live(_: Request) -> Response:
        """200 while this replica answers, whatever else is down."""
        return json_response(Health("ok"))

    @router.get("/health", **documented(Health, public=True))
    @router.get(READY_PATH, **documented(Health, public=True))
    async def ready(_: Request) -> Response:
        """200 when every partition has a shard and the database answers; 503 otherwise."""
        await services.memories.require_ready()
        return json_response(Health("ok"))

    @router.get(METRICS_PATH, include_in_schema=False)
    async def metrics(request: Request) -> Response:
        """The gate checks no key here: none would do, and checking one takes Postgres."""
        if not metrics_token:
            raise NotFound("Metrics are off. To turn them on, set RETENTIVE_METRICS_TOKEN on each node.")
        scheme, _, token = request.headers.get("authorization", "").encode("latin-1").strip().partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), metrics_token):
            raise Unauthorized("Send the operator's metrics token in the header `Authorization: Bearer <token>`.")
        return Response(await services.scraper.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
