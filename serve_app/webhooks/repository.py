"""A project's webhooks."""

import base64
import secrets
from collections.abc import Sequence

from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import InvalidRequest, NotFound
from serve_app.http.values import choose
from serve_app.kit.times import as_datetime, now_us
from serve_app.records.memory import Reach
from serve_app.storage.tables import WebhookRow
from serve_app.webhooks.schemas import DEFAULT_EVENTS, EVENTS, Receiver, Webhook, WebhookFields


def create_webhook(transaction: Transaction, reach: Reach, fields: WebhookFields, most: int) -> Webhook:
    transaction.govern()
    if fields.name is None or fields.url is None:
        raise InvalidRequest("`name` and `url` are required.")
    if len(transaction.find(WebhookRow)) >= most:
        raise InvalidRequest(f"A tenant may have {most:,} webhooks.")
    assert reach.project_id
    webhook_id, receiver, now = (
        f"wh_{secrets.token_hex(12)}",
        Receiver(fields.name, fields.url, secrets.token_bytes(32)),
        now_us(),
    )
    row = WebhookRow(
        id=webhook_id,
        tenant_id=reach.tenant_id,
        org_id=reach.org_id,
        project_id=reach.project_id,
        owner_id=transaction.caller.key_id,
        event_types=_events(fields.event_types or DEFAULT_EVENTS),
        is_active=fields.is_active is not False,
        sealed_content=transaction.seal(receiver, contexts.webhook(webhook_id)),
        created_us=now,
        updated_us=now,
    )
    transaction.session.add(row)
    webhook = _shown(transaction, row)
    webhook.secret = "whsec_" + base64.b64encode(receiver.secret).decode()
    return webhook


def list_webhooks(transaction: Transaction, reach: Reach) -> list[Webhook]:
    transaction.caller.require_admin()
    rows = transaction.find(WebhookRow, project_id=reach.project_id)
    return [_shown(transaction, row) for row in rows if reach.org_id in (None, row.org_id)]


def update_webhook(transaction: Transaction, webhook_id: str, fields: WebhookFields) -> Webhook:
    row = webhook_row(transaction, webhook_id)
    old = transaction.open(row.sealed_content, contexts.webhook(row.id), Receiver)
    receiver = Receiver(fields.name or old.name, fields.url or old.url, old.secret)
    row.sealed_content, row.updated_us = transaction.seal(receiver, contexts.webhook(row.id)), now_us()
    if fields.event_types is not None:
        row.event_types = _events(fields.event_types)
    if fields.is_active is not None:
        row.is_active = fields.is_active
    return _shown(transaction, row)


def delete_webhook(transaction: Transaction, webhook_id: str) -> None:
    discard(transaction, [webhook_row(transaction, webhook_id)])


def discard(transaction: Transaction, rows: Sequence[WebhookRow]) -> None:
    for row in rows:
        transaction.sql("DELETE FROM outbox WHERE webhook_id = %(id)s", id=row.id)
        transaction.sql("DELETE FROM deliveries WHERE webhook_id = %(id)s", id=row.id)
        transaction.session.delete(row)


def webhook_row(transaction: Transaction, webhook_id: str) -> WebhookRow:
    transaction.govern()
    row = transaction.find_one(WebhookRow, id=webhook_id)
    if row is None or not transaction.caller.may_touch(row.org_id, row.project_id):
        raise NotFound("There is no webhook with that id.")
    return row


def _events(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(choose("event_types", name, EVENTS) for name in names))


def _shown(transaction: Transaction, row: WebhookRow) -> Webhook:
    receiver = transaction.open(row.sealed_content, contexts.webhook(row.id), Receiver)
    ids, times = (
        (row.id, row.id, row.project_id, row.project_id),
        (as_datetime(row.created_us), as_datetime(row.updated_us)),
    )
    return Webhook(*ids, row.owner_id, receiver.name, receiver.url, row.event_types, row.is_active, *times)
