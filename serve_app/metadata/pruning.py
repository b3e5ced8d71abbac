"""Deletes the rows that are kept only for a time."""

from serve_app.erasures.mirror import PRUNING as PRUNING_ERASURES
from serve_app.exports.repository import EXPORT_DAYS
from serve_app.kit.times import DAY_US, now_us
from serve_app.ledger.repository import LEDGER_DAYS
from serve_app.settings import Settings
from serve_app.storage.database import Database
from serve_app.webhooks.courier import RETRY_DAYS
from serve_app.webhooks.deliveries import DELIVERY_DAYS

PRUNE_INTERVAL_S = 3600
_PRUNING = {
    "DELETE FROM events WHERE tenant_id = ANY (ARRAY(SELECT id FROM tenants)) AND created_us < %s": LEDGER_DAYS,
    "DELETE FROM exports WHERE created_us < %s": EXPORT_DAYS,
    "DELETE FROM outbox WHERE created_us < %s": RETRY_DAYS,
    "DELETE FROM deliveries WHERE created_us < %s": DELIVERY_DAYS,
    "DELETE FROM traffic WHERE expires_us < %s": 0,
}


async def prune(database: Database, settings: Settings) -> None:
    for statement, days in (_PRUNING | {PRUNING_ERASURES: settings.erasure_log_days}).items():
        await database.run(statement, [now_us() - days * DAY_US])
