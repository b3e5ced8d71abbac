"""The one wrapper around `send`: it adds a response's headers, then counts the request, and logs it if need be."""

from collections.abc import Awaitable
from time import perf_counter
from typing import NamedTuple

from starlette.types import Message, Send

from serve_app.http.request_ids import ID_HEADER
from serve_app.kit.faults import logger
from serve_app.kit.origin import Origin
from serve_app.monitoring.tallies import Tallies
from serve_app.records.callers import Caller
from serve_app.traffic.counter import UNCOUNTED_PATHS, TrafficCounter

UNANSWERED = 499
"""The status that is counted if the client left before it got one."""


class Onlookers(NamedTuple):
    tallies: Tallies
    traffic: TrafficCounter
    slow_s: float
    server_sends_id: bool
    """Serve adds `X-Request-ID` to an HTTP response, whether or not it has one."""


class Answer:
    __slots__ = (
        "_has_ended",
        "_headers",
        "_onlookers",
        "_send",
        "_status",
        "_tenant_id",
        "arrived_at",
        "kind",
        "origin",
        "tally",
    )

    def __init__(
        self, send: Send, onlookers: Onlookers, request_id: str, kind: str, headers: list[tuple[bytes, bytes]]
    ) -> None:
        self.arrived_at = perf_counter()
        self.origin = Origin(request_id)
        self.kind = kind
        self.tally = onlookers.tallies.unknown
        self._send = send
        self._onlookers = onlookers
        self._headers = headers
        self._tenant_id: int | None = None
        self._status = UNANSWERED
        self._has_ended = False

    def is_for(self, caller: Caller, path: str) -> None:
        self.tally = self._onlookers.tallies.for_request(caller.tenant_name)
        self.origin.tenant, self.origin.stages = caller.tenant_name, self.tally.stages
        self._tenant_id = None if path in UNCOUNTED_PATHS else caller.tenant_id

    def send(self, message: Message) -> Awaitable[None]:
        """A tenant's answer says in `Server-Timing` how long it took to begin."""
        match message["type"]:
            case "http.response.start":
                self._status = message["status"]
                message["headers"] = headers = [*message.get("headers", ()), *self._headers]
                if self._tenant_id is not None:
                    headers.append((b"server-timing", b"app;dur=%.2f" % ((perf_counter() - self.arrived_at) * 1000)))
                if not self._onlookers.server_sends_id:
                    headers.append((ID_HEADER, self.origin.request_id.encode()))
            case "http.response.body" if not message.get("more_body"):
                self.end()
            case "websocket.accept" | "websocket.http.response.start":
                message["headers"] = [*(message.get("headers") or ()), (ID_HEADER, self.origin.request_id.encode())]
        return self._send(message)

    def end(self) -> None:
        if self._has_ended:
            return
        self._has_ended = True
        kind, status, seconds = self.kind, self._status, perf_counter() - self.arrived_at
        self.tally.statuses[kind, status] += 1
        self.tally.kinds[kind].add(seconds)
        if self._tenant_id is not None:
            self._onlookers.traffic.count(self._tenant_id, kind, status, seconds * 1000)
        # A chat takes as long as its provider does.
        if status >= 500 or (seconds > self._onlookers.slow_s and kind != "chat"):
            facts = {"kind": kind, "status": status, "duration_ms": round(seconds * 1000, 1)}
            line = f"{kind}, {status}, {seconds * 1000:.1f} ms"
            if status >= 500:
                logger.error("Failed request: %s", line, extra=facts)
            else:
                logger.warning("Slow request: %s", line, extra=facts)
