"""What a shard knows of tenants: which have a quota, and which are gone."""

from collections.abc import Callable

from serve_app.kit.chores import repeat
from serve_app.kit.tasks import spawn
from serve_app.storage.database import Database

POLL_INTERVAL_S = 0.4
"""Well within the second that the commands wait before they return."""

_VERSION = "SELECT version FROM keys_version"
_STANDING = """
SELECT (SELECT version FROM keys_version), ARRAY(SELECT id FROM tenants WHERE max_memories IS NOT NULL),
       ARRAY(SELECT id FROM tenants WHERE id = ANY (%s::bigint[]) AND erasing_us IS NULL)
"""


class TenantWatch:
    def __init__(self, database: Database, held: Callable[[], set[int]], forget: Callable[[set[int]], None]) -> None:
        """`held` names the tenants of which something is in RAM, and `forget` is told which of them are erased."""
        self._database = database
        self._held = held
        self._forget = forget
        self._version = 0
        self.with_quota: set[int] = set()

    async def start(self) -> None:
        await self._read()
        self._polling = spawn(repeat(self._poll, POLL_INTERVAL_S))

    def stop(self) -> None:
        self._polling.cancel()

    async def _read(self) -> None:
        held = self._held()
        [(self._version, with_quota, standing)] = await self._database.run(_STANDING, [list(held)])
        self.with_quota = set(with_quota)
        if erased := held.difference(standing):
            self._forget(erased)

    async def _poll(self) -> None:
        if await self._database.run(_VERSION) != [(self._version,)]:
            await self._read()
