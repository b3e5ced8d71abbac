"""The SQL on deliveries that are waiting. Any Metadata replica may claim one, for a while."""

from typing import NamedTuple

from serve_app.storage.database import Database

_DUE_WEBHOOKS = """
WITH RECURSIVE earliest AS (
    (SELECT webhook_id, due_us FROM outbox ORDER BY webhook_id, due_us LIMIT 1)
    UNION ALL SELECT later.* FROM earliest e, LATERAL (
        SELECT webhook_id, due_us FROM outbox WHERE webhook_id > e.webhook_id ORDER BY webhook_id, due_us LIMIT 1
    ) later
)
SELECT w.id FROM earliest e JOIN webhooks w ON w.id = e.webhook_id WHERE w.is_active AND e.due_us <= clock_us()
"""
_CLAIM = """
UPDATE outbox o SET due_us = clock_us() + %(for_us)s, attempts = attempts + 1
FROM webhooks w WHERE w.id = %(webhook_id)s AND w.is_active AND o.id = ANY (ARRAY(
    SELECT id FROM outbox WHERE webhook_id = %(webhook_id)s AND due_us <= (SELECT clock_us())
    ORDER BY due_us, id LIMIT %(count)s FOR UPDATE SKIP LOCKED))
RETURNING o.id, o.event, o.memory_id, w.tenant_id, o.org_id, w.project_id, o.user_id, o.agent_id, o.app_id, o.run_id,
    o.created_us, o.attempts, w.id, w.sealed_content
"""


class Delivery(NamedTuple):
    id: int
    event: str
    memory_id: str
    tenant_id: int
    org_id: str
    project_id: str
    user_id: str
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    created_us: int
    attempts: int
    webhook_id: str
    sealed_receiver: bytes


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def due_webhooks(self) -> list[str]:
        """One step through the index for each webhook that has a backlog, however long."""
        return [webhook_id for (webhook_id,) in await self._database.run(_DUE_WEBHOOKS)]

    async def claim(self, webhook_id: str, count: int, for_s: float) -> list[Delivery]:
        rows = await self._database.run(_CLAIM, {"webhook_id": webhook_id, "count": count, "for_us": int(for_s * 1e6)})
        return sorted(map(Delivery._make, rows))

    async def remove(self, deliveries: list[Delivery]) -> None:
        await self._database.run("DELETE FROM outbox WHERE id = ANY (%s::bigint[])", [[each.id for each in deliveries]])

    async def postpone(self, delivery: Delivery, by_s: float) -> None:
        statement = "UPDATE outbox SET due_us = clock_us() + %s::bigint WHERE id = %s"
        await self._database.run(statement, [int(by_s * 1e6), delivery.id])
