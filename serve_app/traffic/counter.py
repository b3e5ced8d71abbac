"""Counts and times one ingress replica's requests in RAM, and writes the counts every few seconds."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from serve_app.desk.client import Desk
from serve_app.errors import Unavailable
from serve_app.kit.chores import repeat
from serve_app.kit.tasks import spawn
from serve_app.records.callers import Caller
from serve_app.traffic.counts import Counts
from serve_app.traffic.repository import ByMinute, record_traffic

WRITE_INTERVAL_S = 5.0
UNCOUNTED_PATHS = frozenset({"/api/v1/traffic", "/api/v1/shards"})
"""Or an open console would plot itself."""
_NO_TENANT = Caller(0)


class TrafficCounter:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._unwritten: ByMinute = defaultdict(Counts)
        self._turn = asyncio.Lock()

    def start(self) -> None:
        self._writing = spawn(repeat(self.write, WRITE_INTERVAL_S))

    async def stop(self) -> None:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(WRITE_INTERVAL_S):
                await self.write()
        self._writing.cancel()

    def count(self, tenant_id: int, kind: str, status: int, latency_ms: float) -> None:
        self._unwritten[tenant_id, int(time.time()) // 60, kind].count(status, latency_ms)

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
