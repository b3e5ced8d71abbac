"""The SQL on deliveries that are waiting. Any Metadata replica may claim one, for a while."""

from typing import Literal, NamedTuple

import msgspec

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
_SETTLE = """
WITH tried AS (
    SELECT * FROM jsonb_to_recordset(%(tries)s::jsonb)
        AS t(id bigint, status varchar, fault varchar, latency_ms float8, wait_us bigint)
), removed AS (
    DELETE FROM outbox WHERE id = ANY (ARRAY(SELECT id FROM tried WHERE status <> 'RETRYING')) RETURNING *
), postponed AS (
    UPDATE outbox o SET due_us = clock_us() + (SELECT wait_us FROM tried WHERE id = o.id)
    WHERE id = ANY (ARRAY(SELECT id FROM tried WHERE status = 'RETRYING')) RETURNING *
)
INSERT INTO deliveries (webhook_id, id, event, memory_id, status, attempts, fault, latency_ms, created_us, tried_us)
SELECT webhook_id, id, event, memory_id, status, attempts, fault, latency_ms, created_us, clock_us()
FROM (TABLE removed UNION ALL TABLE postponed) o JOIN tried USING (id)
ON CONFLICT (webhook_id, id) DO UPDATE SET (status, attempts, fault, latency_ms, tried_us)
    = (excluded.status, excluded.attempts, excluded.fault, excluded.latency_ms, excluded.tried_us)
"""


class Try(msgspec.Struct):
    id: int
    status: Literal["DELIVERED", "RETRYING", "FAILED"]
    fault: str | None
    latency_ms: float
    wait_us: int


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

    async def is_active(self, webhook_id: str) -> bool:
        return bool(await self._database.run("SELECT 1 FROM webhooks WHERE id = %s AND is_active", [webhook_id]))

    async def settle(self, tries: list[Try]) -> None:
        """Notes each outcome, and postpones or removes its delivery."""
        await self._database.run(_SETTLE, {"tries": msgspec.json.encode(tries).decode()})
