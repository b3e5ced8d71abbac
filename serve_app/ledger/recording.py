"""Puts a request that changed nothing, and so had no commit to carry its event, in the ledger."""

from msgspec.structs import asdict

from serve_app.messages.banks import RecordEvent
from serve_app.storage.database import Database

_RECORD = """
INSERT INTO events (id, tenant_id, org_id, project_id, bank_id, event_type, memory_ids, latency_ms, created_us, error)
SELECT %(id)s, tenants.id, %(org_id)s::text, %(project_id)s::text, (
    SELECT id FROM banks WHERE tenant_id = %(tenant_id)s AND user_id = %(user_id)s AND org_id = %(org_id)s
    AND project_id = %(project_id)s FOR KEY SHARE
), %(event_type)s, '{}', %(latency_ms)s, clock_us(), %(error)s
FROM tenants WHERE id = %(tenant_id)s FOR KEY SHARE ON CONFLICT DO NOTHING
"""


async def record_event(database: Database, request: RecordEvent) -> None:
    cause = request.cause
    event = {"id": cause.event_id, "event_type": cause.event_type, "latency_ms": request.latency_ms}
    await database.run(_RECORD, asdict(cause.reach) | event | {"error": request.error})
