"""What the gate hands to a route."""

import time
from dataclasses import dataclass

from fastapi import Request

from serve_app.http.bodies import Body, decode_body
from serve_app.tenants.schemas import Caller

SCOPE_KEY = "retentive.call"


@dataclass(frozen=True, slots=True)
class Call:
    caller: Caller
    body: bytes
    arrived_at: float

    def decode(self, shape: type[Body]) -> Body:
        return decode_body(self.body, shape)

    def latency_ms(self) -> float:
        return round((time.perf_counter() - self.arrived_at) * 1000, 3)


def call_of(request: Request) -> Call:
    call: Call = request.scope[SCOPE_KEY]
    return call
