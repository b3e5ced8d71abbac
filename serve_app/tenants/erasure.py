"""Erases a tenant from Postgres, in short transactions. Whatever stops it, another run takes up where it was."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg.errors import DeadlockDetected
from sqlalchemy.exc import OperationalError
from sqlmodel import Session

from serve_app.desk.transaction import Transaction
from serve_app.errors import SetupError
from serve_app.records.callers import Caller
from serve_app.storage.store import Store

BATCH_ROWS = 2000

_OWN = "tenant_id = %(tenant_id)s"
_OF_WEBHOOKS = f"webhook_id = ANY (ARRAY(SELECT id FROM webhooks WHERE {_OWN}))"
_OF_BANKS = "bank_id = ANY (%(ids)s)"
_UNDER_BLOCKS = {"block_entries": "block_id = ANY (%(ids)s)"}
_UNDER_BANKS = {
    "code_files": f"repo_id = ANY (ARRAY(SELECT id FROM code_repos WHERE {_OF_BANKS}))",
    **dict.fromkeys(["code_repos", "code_vectors", "memories", "history", "tallies"], _OF_BANKS),
}
_DELIVERY_TABLES = ("outbox", "deliveries")
_OTHER_TABLES = ("exports", "members", "projects", "organizations", "project_sizes", "token_usage", "traffic")

_SHUT_OUT = (
    "SELECT log_erasure('tenant', %(tenant_id)s, '')",
    "UPDATE tenants SET erasing_us = coalesce(erasing_us, clock_us()) WHERE id = %(tenant_id)s",
    f"DELETE FROM api_keys WHERE {_OWN}",
    f"UPDATE webhooks SET is_active = false WHERE {_OWN}",
)
# In this order. The lock keeps new rows out, and deleting the banks waits for the commits that are under way.
# The tables that are not named follow by their foreign keys.
LAST_STEPS = (
    "SELECT FROM tenants WHERE id = %(tenant_id)s FOR UPDATE",
    f"DELETE FROM banks WHERE {_OWN}",
    f"DELETE FROM events WHERE {_OWN}",
    *(f"DELETE FROM {table} WHERE {_OF_WEBHOOKS}" for table in _DELIVERY_TABLES),
    "DELETE FROM tenants WHERE id = %(tenant_id)s",
)


class Erasure:
    def __init__(self, store: Store, tenant_id: int) -> None:
        self._store = store
        self._caller = Caller(tenant_id)

    def shut_out(self) -> None:
        """Within `MAX_AGE_S`, no replica accepts the tenant's keys, and no shard holds or loads its banks."""
        self._announce(_SHUT_OUT)

    def delete_rows(self) -> Iterator[tuple[str, int]]:
        """Yields the table and the number of rows of each batch. Queued work goes first, so that no more begins."""
        yield from self._delete("extractions", _OWN)
        yield from self._delete_in_order("blocks", "name", _UNDER_BLOCKS)
        for table in _DELIVERY_TABLES:
            yield from self._delete(table, _OF_WEBHOOKS)
            # A write that raced a webhook's deletion leaves rows that nothing ties to their tenant.
            yield from self._delete(table, "NOT EXISTS (SELECT FROM webhooks WHERE id = webhook_id)")
        yield from self._delete_in_order("events", "created_us", {})
        yield from self._delete_in_order("banks", "user_id", _UNDER_BANKS)
        for table in _OTHER_TABLES:
            yield from self._delete(table, _OWN)

    def finish(self) -> None:
        """Deletes what was written meanwhile, and then the tenant with its key."""
        self._announce(LAST_STEPS)

    def _delete_in_order(self, table: str, order: str, under: dict[str, str]) -> Iterator[tuple[str, int]]:
        """Each batch starts where the last one ended, and so does not wade through the dead rows before it."""
        select, onward, last = f"SELECT id, {order} FROM {table} WHERE {_OWN}", "", None
        while rows := self._sql(f"{select} {onward} ORDER BY {order} LIMIT {BATCH_ROWS}", last=last):
            ids, onward, last = [row.id for row in rows], f"AND {order} >= %(last)s", rows[-1][1]
            for child, condition in under.items():
                yield from self._delete(child, condition, ids=ids)
            yield from self._delete(table, "id = ANY (%(ids)s)", ids=ids)

    def _delete(self, table: str, condition: str, **parameters: object) -> Iterator[tuple[str, int]]:
        batch = f"SELECT ctid FROM {table} WHERE {condition} LIMIT {BATCH_ROWS}"
        while rows := self._sql(f"DELETE FROM {table} WHERE ctid = ANY (ARRAY({batch})) RETURNING 1", **parameters):
            yield table, len(rows)

    def _announce(self, statements: Sequence[str]) -> None:
        while True:
            with self._transaction() as transaction:
                transaction.lock_tenant()
                for statement in statements:
                    transaction.sql(statement)
                transaction.outdate_caches()
                return

    def _sql(self, statement: str, **parameters: object) -> Sequence[Any]:
        while True:
            with self._transaction() as transaction:
                # A scan of the table would start again from its first page for every batch.
                transaction.sql("SET LOCAL enable_seqscan = off")
                transaction.sql("SET LOCAL enable_bitmapscan = off")
                transaction.sql("SET LOCAL jit = off")
                return transaction.sql(statement, **parameters)

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        """Swallows a deadlock with a late write, for the caller to try again."""
        try:
            with Session(self._store.engine) as session, session.begin():
                yield Transaction(session, self._store.vault, self._caller)
        except OperationalError as error:
            if not isinstance(error.orig, DeadlockDetected):
                fault = type(error.orig).__name__
                raise SetupError(f"Postgres failed part way ({fault}). Run the command again to go on.") from None
