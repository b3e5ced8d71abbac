"""What a Metadata replica reports: the state of the whole cluster, as Postgres has it."""

import asyncio
from functools import partial
from typing import Any

from serve_app.kit.tasks import SingleFlight
from serve_app.monitoring.metrics import Metric, Report, new_report
from serve_app.storage.database import Database

PATIENCE_S = 2.0
_STATE = """
SELECT (
    SELECT count(*) FROM leases l WHERE NOT EXISTS (SELECT FROM shards WHERE id = l.shard_id AND expires_at > now())
), (SELECT count(*) FROM outbox), (
    SELECT (greatest(0, clock_us() - min(due_us)) / 1e6)::float8
    FROM webhooks w, LATERAL (SELECT due_us FROM outbox WHERE webhook_id = w.id ORDER BY due_us LIMIT 1) earliest
    WHERE w.is_active
), (SELECT count(*) FROM extractions)
"""
_COLUMNS = Metric.UNOWNED_PARTITIONS, Metric.OUTBOX_DELIVERIES, Metric.OUTBOX_LAG_SECONDS, Metric.EXTRACTIONS


class StoreWatch:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Scrapes must not take the pool's connections one after another while Postgres hangs.
        self._readings: SingleFlight[None, list[tuple[Any, ...]]] = SingleFlight()

    async def report(self, replica: str) -> Report:
        reading = self._readings.start(None, partial(self._database.run, _STATE))
        await asyncio.wait([reading], timeout=PATIENCE_S)
        report, is_up = new_report("metadata", replica), reading.done() and not reading.exception()
        report.add(Metric.DATABASE_UP, is_up)
        if is_up:
            for metric, value in zip(_COLUMNS, reading.result()[0], strict=True):
                report.add(metric, value)
        return report
