"""The route for a tenant's traffic and latency over time."""

from collections import defaultdict
from datetime import datetime

from fastapi import APIRouter, Request, Response
from msgspec import Struct

from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.http.values import choose
from serve_app.kit.times import as_datetime, now_us
from serve_app.services import Services
from serve_app.traffic.counts import Counts
from serve_app.traffic.kinds import KINDS
from serve_app.traffic.repository import SPANS, read_traffic


class Figures(Struct):
    requests: int
    refused: int
    failed: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None


class TrafficStep(Struct):
    start: datetime
    kinds: dict[str, Figures]


class Traffic(Struct):
    step_s: int
    totals: dict[str, Figures]
    steps: list[TrafficStep]


def add_traffic_routes(router: APIRouter, services: Services) -> None:
    @router.get("/api/v1/traffic", **documented(Traffic, parameters=("span",)))
    async def traffic(request: Request) -> Response:
        """The tenant's requests at all replicas, by kind, over the last `hour`, `day` or `week`."""
        call = call_of(request)
        call.caller.require_whole_tenant()
        span, now = SPANS[choose("span", call.parameters().get("span"), tuple(SPANS))], now_us()
        starts = [span.start_us(now, step) for step in range(1 - span.steps, 1)]
        await services.traffic.write()
        stored = await services.desk.run(call.caller, read_traffic, span, starts[0])
        totals: defaultdict[str, Counts] = defaultdict(Counts)
        for (_, kind), counts in stored.items():
            totals[kind].add(counts)
        steps = [
            TrafficStep(
                as_datetime(start), {kind: _figures(stored[start, kind]) for kind in KINDS if (start, kind) in stored}
            )
            for start in starts
        ]
        return json_response(Traffic(span.step_s, {kind: _figures(totals[kind]) for kind in KINDS}, steps))


def _figures(counts: Counts) -> Figures:
    return Figures(counts.requests, counts.refused, counts.failed, *map(counts.percentile_ms, (0.5, 0.95, 0.99)))
