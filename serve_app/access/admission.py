"""Per-tenant rate limits and queue bounds in one ingress replica. Both refuse at once."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from serve_app.errors import Overloaded
from serve_app.records.callers import Caller
from serve_app.settings import Settings


@dataclass(slots=True)
class _Load:
    requests: int = 0
    body_bytes: int = 0
    tokens: float = math.inf
    refilled_at: float = 0.0


class Ticket:
    """One admitted request's share of its tenant's queue."""

    __slots__ = ("_body_bytes", "_load", "_max_bytes")

    def __init__(self, load: _Load, max_bytes: int) -> None:
        self._load = load
        self._max_bytes = max_bytes
        self._body_bytes = 0
        load.requests += 1

    def take_bytes(self, count: int) -> None:
        self._body_bytes += count
        self._load.body_bytes += count
        if self._load.body_bytes > max(self._max_bytes, self._body_bytes):
            raise Overloaded("This tenant has too much data waiting; try again shortly.")

    def release(self) -> None:
        self._load.requests -= 1
        self._load.body_bytes -= self._body_bytes


class Admission:
    def __init__(
        self,
        settings: Settings,
        count_replicas: Callable[[], int],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings = settings
        self._count_replicas = count_replicas
        self._clock = clock
        self._loads: defaultdict[int, _Load] = defaultdict(_Load)
        self._chats: defaultdict[int, _Load] = defaultdict(_Load)

    def admit(self, caller: Caller, is_chat: bool = False) -> Ticket:
        """Chats last long, so they queue apart, and cannot keep a tenant from its memories."""
        load = self._loads[caller.tenant_id]
        queue = self._chats[caller.tenant_id] if is_chat else load
        if queue.requests >= (self._settings.max_tenant_chats if is_chat else self._settings.max_tenant_requests):
            raise Overloaded(
                f"This tenant has too many {'chats open' if is_chat else 'requests waiting'}; try again shortly."
            )
        if limit := caller.rate_limit_per_second or self._settings.rate_limit_per_second:
            self._spend_token(load, limit)
        return Ticket(queue, self._settings.max_tenant_body_bytes)

    def _spend_token(self, load: _Load, limit: float) -> None:
        # The proxy spreads requests evenly, so each replica enforces an equal share.
        rate = limit / self._count_replicas()
        now = self._clock()
        load.tokens = min(max(rate, 1), load.tokens + (now - load.refilled_at) * rate)
        load.refilled_at = now
        if load.tokens < 1:
            wait_s = math.ceil((1 - load.tokens) / rate)
            raise Overloaded(f"This tenant is over its limit of {limit:g} requests a second.", wait_s)
        load.tokens -= 1
