"""Seals a column's values anew, a batch at a time, and takes the locks under which a key may be retired."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from cryptography.exceptions import InvalidTag
from psycopg.errors import LockNotAvailable
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import OperationalError

from serve_app.crypto.key_ring import KeyRing
from serve_app.errors import SetupError
from serve_app.rotation.columns import BANK_KEYS, SealedColumn

PATIENCE_S = 60.0
FIRST_WAIT_MS, LONGEST_WAIT_MS = 50, 800
"""Writers queue behind a rotation that waits for its lock, so it waits only this long before it lets them by."""
BUSY = "Another transaction has held a key or one of its rows for too long. Nothing is lost: run this again."

# Postgres ends the session of a command that freezes with a lock.
_GUARDS = """
SELECT set_config('lock_timeout', :wait_ms, true), set_config('idle_in_transaction_session_timeout', '20s', true),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
"""


def reseal(reader: Connection, writer: Connection, column: SealedColumn, ring: KeyRing, **owner: object) -> int:
    """One pass. It never waits for a row, so the job is done only when a pass finds none. Returns how many it found.

    Postgres must already be refusing the older generations: then a row that still has one is as it was read.
    """
    table, name, identity = column.table, column.name, ", ".join(column.identity)
    is_old = f"generation_of({table}.{name}) < {ring.generation}"
    is_same = " AND ".join(f"{table}.{part} = fresh.{part}" for part in column.identity)
    read = text(f"SELECT {identity}, {name} FROM {table} WHERE {column.belongs} AND {is_old}")
    write = text(f"""
        UPDATE {table} SET {name} = fresh.{name} FROM (
            SELECT fresh.* FROM json_populate_recordset(NULL::{table}, CAST(:rows AS json)) fresh,
            LATERAL (SELECT FROM {table} WHERE {is_same} AND {is_old} FOR NO KEY UPDATE SKIP LOCKED) free
        ) fresh WHERE {is_same}
    """)
    found = 0
    with reader.execute(read, owner, execution_options={"stream_results": True}) as result:
        for rows in result.partitions(column.batch_rows):
            fresh = []
            for row in rows:
                try:
                    sealed = ring.reseal(row[-1], column.context_of(row), keep_nonce=column is BANK_KEYS)
                except InvalidTag:
                    raise SetupError(
                        f"{table}.{name} is damaged where ({identity}) is ({', '.join(map(str, row[:-1]))}). "
                        "The old key is kept: restore or delete that row, and run this again."
                    ) from None
                fresh.append(row._asdict() | {name: f"\\x{sealed.hex()}"})
            writer.execute(write, {"rows": json.dumps(fresh, default=str)})
            found += len(rows)
    return found


def attempts() -> Iterator[int]:
    """Counts from 0, with a pause between, until it runs out of patience."""
    deadline = time.monotonic() + PATIENCE_S
    for attempt in count():
        yield attempt
        if time.monotonic() > deadline:
            raise SetupError(BUSY)
        time.sleep(min(0.02 * attempt, 1))


@contextmanager
def holding_alone(engine: Engine, tenant_id: int | None) -> Iterator[Connection]:
    """A transaction beside which no other uses that tenant's key or, for `None`, seals under the root key."""
    with engine.connect() as connection:
        for attempt in attempts():
            try:
                connection.execute(text(_GUARDS), {"wait_ms": str(min(FIRST_WAIT_MS << attempt, LONGEST_WAIT_MS))})
                connection.execute(text("SELECT lock_key(NULL, :alone)"), {"alone": tenant_id is None})
                if tenant_id is not None:
                    connection.execute(text("SELECT lock_key(:id, true)"), {"id": tenant_id})
                    connection.execute(text("SELECT FROM tenants WHERE id = :id FOR NO KEY UPDATE"), {"id": tenant_id})
                break
            except OperationalError as error:
                if not isinstance(error.orig, LockNotAvailable):
                    raise
                connection.rollback()
        yield connection
        connection.commit()
