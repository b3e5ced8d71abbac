"""An ingress replica's picture of the keys' version and of who owns which partition."""

import asyncio
import math
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from serve_app.errors import Unavailable
from serve_app.kit.chores import repeat
from serve_app.kit.tasks import SingleFlight, spawn
from serve_app.link.address import LinkAddress

# The command line reads MAX_AGE_S, and need not load the cryptography that this brings.
if TYPE_CHECKING:
    from serve_app.desk.interface import Metadata

POLL_INTERVAL_S = 0.4
MAX_AGE_S = 1.0
POLL_TIMEOUT_S = 2.0


class ClusterView:
    def __init__(self, metadata: "Metadata") -> None:
        self._metadata = metadata
        self._polls: SingleFlight[None, None] = SingleFlight()
        self._as_of = -math.inf
        self._outdated_at = -math.inf
        self.keys_version = 0
        self.keys_changed = asyncio.Event()
        self.owners: dict[int, LinkAddress] = {}
        self.shards: set[LinkAddress] = set()

    def start(self) -> None:
        self._polling = spawn(repeat(self.refresh, POLL_INTERVAL_S))

    def stop(self) -> None:
        self._polling.cancel()

    async def ensure_fresh(self) -> None:
        # What is outdated after this request has arrived need not be waited for.
        outdated_at = self._outdated_at
        # Twice, since the poll that is under way may itself be old.
        for _ in range(2):
            if self._is_fresh(outdated_at):
                return
            await self.refresh()
        if not self._is_fresh(outdated_at):
            raise Unavailable("The server cannot reach its database; try again shortly.")

    async def refresh(self) -> None:
        await self._polls.join(None, self._poll)

    def outdate(self) -> None:
        """This replica has itself changed a key, so the next request waits for a new poll."""
        self._outdated_at = time.monotonic()

    def _is_fresh(self, outdated_at: float) -> bool:
        return self._as_of > outdated_at and time.monotonic() - self._as_of <= MAX_AGE_S

    async def _poll(self) -> None:
        asked_at = time.monotonic()
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(POLL_TIMEOUT_S):
                pulse = await self._metadata.pulse()
            if self.keys_version != pulse.keys_version:
                self.keys_changed.set()
            self.keys_version = pulse.keys_version
            self.owners = {partition: shard for shard, partitions in pulse.leases for partition in partitions}
            self.shards = {shard for shard, _ in pulse.leases}
            self._as_of = asked_at
