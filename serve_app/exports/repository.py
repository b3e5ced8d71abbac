"""Exports. Each is a request and a time, and no copy, so that a deletion reaches it."""

import secrets
from typing import NamedTuple

from msgspec import Struct
from sqlmodel import col, select

from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import NotFound
from serve_app.kit.times import DAY_US, now_us
from serve_app.records.memory import Reach
from serve_app.storage.tables import ExportRow

EXPORT_DAYS = 7


class Order(Struct):
    """What is sealed of an export. The field names are part of the stored format."""

    reach: Reach
    request_json: str
    as_mem0_does: bool


class Export(NamedTuple):
    id: str
    created_us: int
    order: Order


def create_export(transaction: Transaction, order: Order, filters: bytes) -> Export:
    [(now,)] = transaction.sql("SELECT clock_us()")
    export_id = f"exp_{secrets.token_hex(12)}"
    row = ExportRow(
        id=export_id,
        tenant_id=transaction.caller.tenant_id,
        key_id=transaction.caller.key_id,
        org_id=order.reach.org_id,
        project_id=order.reach.project_id,
        filters_digest=transaction.digest(b"filters", filters),
        sealed_content=transaction.seal(order, contexts.export(export_id)),
        created_us=now,
    )
    transaction.session.add(row)
    return Export(export_id, now, order)


def find_export(transaction: Transaction, reach: Reach, export_id: str | None, filters: bytes | None) -> Export:
    """With no id, the calling key's latest, among those with the same `filters` if they are given."""
    wanted: dict[str, object] = {"id": export_id} if export_id else {"key_id": transaction.caller.key_id}
    if filters and not export_id:
        wanted["filters_digest"] = transaction.digest(b"filters", filters)
    wanted |= {field: value for field in ("tenant_id", "org_id", "project_id") if (value := getattr(reach, field))}
    query = select(ExportRow).where(ExportRow.created_us > now_us() - EXPORT_DAYS * DAY_US).filter_by(**wanted)
    if row := transaction.session.exec(query.order_by(col(ExportRow.created_us).desc()).limit(1)).first():
        order = transaction.open(row.sealed_content, contexts.export(row.id), Order)
        if transaction.caller.user_id in (None, order.reach.user_id):
            return Export(row.id, row.created_us, order)
    raise NotFound(f"There is no such export. They are kept for {EXPORT_DAYS} days.")
