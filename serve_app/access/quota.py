"""A tenant's quota, as Metadata reads it. What enforces it is the SQL function `commit_within_quota`."""

from serve_app.desk.transaction import Transaction
from serve_app.errors import over_quota

_HELD = "SELECT coalesce(sum(size), 0)::bigint FROM project_sizes WHERE tenant_id = %(tenant_id)s"


def quota_of(transaction: Transaction) -> int | None:
    rows = transaction.sql("SELECT max_memories FROM tenants WHERE id = %(tenant_id)s")
    return rows[0].max_memories if rows else None


def require_room(transaction: Transaction, quota: int) -> None:
    [(held,)] = transaction.sql(_HELD)
    if held >= quota:
        raise over_quota(quota)
