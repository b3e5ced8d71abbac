"""Counts and times one ingress replica's requests in RAM, and writes the counts every few seconds."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable
from contextlib import suppress

from starlette.types import Message, Send

from serve_app.errors import Unavailable
from serve_app.kit.tasks import spawn
from serve_app.metadata.desk import Desk
from serve_app.tenants.schemas import Caller
from serve_app.traffic.counts import Counts
from serve_app.traffic.repository import ByMinute, record_traffic

WRITE_INTERVAL_S = 5.0
KINDS = ("search", "write", "forget", "chat", "other")
_NO_TENANT = Caller(0)
_WATCHING = frozenset({"/api/v1/traffic", "/api/v1/shards"})
"""Not counted, or an open console would plot itself."""
_POSTS = {
    **dict.fromkeys(["/v1/blink/query", *(f"/v{n}/memories/search" for n in (1, 2, 3))], "search"),
    **dict.fromkeys(["/v1/blink/ingest", "/v1/blink/ingest/batch", "/v1/memories/import"], "write"),
    **dict.fromkeys(["/v1/memories", "/v3/memories/add", "/v1/memories/consolidate", "/v1/feedback"], "write"),
    **dict.fromkeys(["/v1/chat", "/v1/chat/completions"], "chat"),
}
_CHANGES = {"PUT": "write", "DELETE": "forget"}


def kind_of(method: str, path: str) -> str:
    if method == "POST":
        return _POSTS.get(path, "other")
    return _CHANGES.get(method, "other") if path.startswith(("/v1/", "/v2/")) else "other"


class TrafficCounter:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._unwritten: ByMinute = defaultdict(Counts)
        self._turn = asyncio.Lock()

    def start(self) -> None:
        self._writing = spawn(self._write_forever())

    async def stop(self) -> None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(WRITE_INTERVAL_S):
                await self.write()
        self._writing.cancel()

    def watching(self, send: Send, tenant_id: int, method: str, path: str, arrived_at: float) -> Send:
        """The request counts when its answer ends. The answer says in `Server-Timing` how long it took to begin."""
        status = 0

        def sending(message: Message) -> Awaitable[None]:
            nonlocal status
            latency_ms = (time.perf_counter() - arrived_at) * 1000
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"server-timing", b"app;dur=%.2f" % latency_ms)]
            elif not message.get("more_body"):
                self._unwritten[tenant_id, int(time.time()) // 60, kind_of(method, path)].count(status, latency_ms)
            return send(message)

        return send if path in _WATCHING else sending

    async def write(self) -> None:
        """Afterwards, Postgres has all that was counted here before."""
        async with self._turn:
            taken, self._unwritten = self._unwritten, defaultdict(Counts)
            try:
                if taken:
                    await self._desk.run(_NO_TENANT, record_traffic, taken)
            except Unavailable:
                for key, counts in taken.items():
                    self._unwritten[key].add(counts)
                raise

    async def _write_forever(self) -> None:
        while True:
            await asyncio.sleep(WRITE_INTERVAL_S)
            await asyncio.wait([spawn(self.write())])
