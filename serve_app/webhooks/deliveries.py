"""What became of a webhook's latest deliveries."""

from serve_app.crypto.vault import Vault
from serve_app.desk.transaction import Transaction
from serve_app.kit.times import as_datetime
from serve_app.webhooks.repository import webhook_row
from serve_app.webhooks.schemas import Deliveries, TriedDelivery

DELIVERY_DAYS = 7
LISTED = 100
MOST_COUNTED = 100_000

_LATEST = """
SELECT id, event, memory_id, status, attempts, fault, latency_ms, created_us, tried_us FROM deliveries
WHERE webhook_id = %(id)s ORDER BY id DESC LIMIT %(most)s
"""
_WAITING = "SELECT count(*) FROM (SELECT FROM outbox WHERE webhook_id = %(id)s LIMIT %(most)s) waiting"


def message_id_of(vault: Vault, webhook_id: str, delivery_id: int) -> str:
    return "msg_" + vault.digest(b"delivery", f"{webhook_id}:{delivery_id}".encode())[:16].hex()


def event_type_of(event: str) -> str:
    return f"memory_{event.lower()}"


def list_deliveries(transaction: Transaction, webhook_id: str) -> Deliveries:
    hook = webhook_row(transaction, webhook_id)
    [(waiting,)] = transaction.sql(_WAITING, id=hook.id, most=MOST_COUNTED)
    tried = [
        TriedDelivery(
            message_id_of(transaction.vault, hook.id, row.id),
            event_type_of(row.event),
            row.memory_id,
            row.status,
            row.attempts,
            row.fault,
            round(row.latency_ms, 3),
            as_datetime(row.created_us),
            as_datetime(row.tried_us),
        )
        for row in transaction.sql(_LATEST, id=hook.id, most=LISTED)
    ]
    return Deliveries(waiting, tried)
