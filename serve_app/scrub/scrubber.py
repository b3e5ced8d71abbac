"""Clears what deleted rows leave in Postgres's files. Only a rewrite does: VACUUM leaves their bytes in free space."""

import asyncio
from dataclasses import dataclass, field
from time import monotonic

from psycopg.errors import LockNotAvailable, QueryCanceled
from psycopg.sql import SQL, Identifier

from serve_app.scrub.session import Session, value_of
from serve_app.scrub.wal import clear_wal
from serve_app.settings import MIB
from serve_app.storage.catalog import NO_TIME_LIMITS, OWN_TABLES

ONLINE_TABLE_BYTES = 64 * MIB
ONLINE_HOLD_MS = 500
"""Well under the second after which an ingress stops trusting its keys."""
LOCK_WAIT_MS = 100
PATIENCE_S = 30.0
ONLINE_TRIES, FULL_TRIES = 3, 30
RETRY_PAUSE_S = 0.5

_STATISTICS = "pg_statistic"
# The tables left out hold nothing of a tenant's, and every request depends on them.
_TABLES = f"""
SELECT relname FROM pg_class WHERE oid IN ({OWN_TABLES})
AND relname NOT IN ('alembic_version', 'erasure_state', 'keys_version', 'leases', 'shards') ORDER BY 1
"""
_HAS_OLDER_READERS = """
SELECT EXISTS (SELECT FROM (
    SELECT backend_xid FROM pg_stat_activity
    UNION ALL SELECT backend_xmin FROM pg_stat_activity WHERE coalesce(datname = current_database(), true)
        AND pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL SELECT xmin FROM pg_replication_slots
    UNION ALL SELECT transaction FROM pg_prepared_xacts
) held(xid) WHERE age(xid) >= age(%s::text::xid8::xid))
"""
_FILE = "SELECT pg_relation_filenode(quote_ident(%s)::regclass)"
_SIZE = "SELECT pg_total_relation_size(quote_ident(%s)::regclass)"


@dataclass
class Report:
    rewritten: list[str] = field(default_factory=list)
    too_large: list[str] = field(default_factory=list)
    """Vacuumed, so that their space is reused, but not rewritten."""
    obstacles: list[str] = field(default_factory=list)
    """Another try may get past these."""
    out_of_reach: list[str] = field(default_factory=list)

    def shortfalls(self) -> list[str]:
        large = f"Free space in {', '.join(self.too_large)}: too large to rewrite in a moment. Run `retentive scrub`."
        return [*self.obstacles, *([large] if self.too_large else []), *self.out_of_reach]


class Scrubber:
    """An `online` scrub holds no table for more than `ONLINE_HOLD_MS`."""

    def __init__(self, session: Session, *, online: bool, with_wal: bool) -> None:
        self._session, self._online, self._with_wal = session, online, with_wal
        self._report = Report()

    async def run(self) -> Report:
        session, report = self._session, self._report
        await session.execute(NO_TIME_LIMITS)
        tables = [name async for (name,) in await session.execute(_TABLES)]
        if (xact := await self._outwait_readers()) is None:
            return report
        await self._resample(tables)
        if await self._outwait_readers() is None:
            return report
        for table in (*tables, _STATISTICS):
            await self._clear(table)
        if not self._with_wal:
            report.out_of_reach.append("The write-ahead log: on an outside Postgres, only `retentive scrub` clears it.")
        elif reason := await clear_wal(session):
            report.out_of_reach.append(f"The write-ahead log: {reason}")
        if not report.obstacles:
            await session.execute("UPDATE erasure_state SET scrubbed_us = clock_us(), scrubbed_xact = %s", [xact])
        return report

    async def _outwait_readers(self) -> int | None:
        """Even a rewrite keeps the rows that someone may still see. Returns the transaction that all are now past."""
        xact: int = await value_of(self._session, "SELECT pg_current_xact_id()::text::bigint")
        deadline = monotonic() + PATIENCE_S
        while await value_of(self._session, _HAS_OLDER_READERS, xact):
            if monotonic() > deadline:
                self._report.obstacles.append(
                    "Everything: a backup, a long transaction or a standby can still see the deleted rows. Try later."
                )
                return None
            await asyncio.sleep(0.05)
        return xact

    async def _resample(self, tables: list[str]) -> None:
        """The planner's statistics quote rows, and ANALYZE keeps the old ones of a table that is now empty."""
        session = self._session
        may_delete = await value_of(session, f"SELECT has_table_privilege('{_STATISTICS}', 'DELETE')")
        for table in tables:
            async with session.transaction():
                await session.execute(SQL("LOCK {} IN SHARE UPDATE EXCLUSIVE MODE").format(Identifier(table)))
                if may_delete:
                    await session.execute(
                        f"DELETE FROM {_STATISTICS} WHERE starelid = quote_ident(%s)::regclass", [table]
                    )
                await session.execute(SQL("ANALYZE {}").format(Identifier(table)))
        if not may_delete:
            self._report.out_of_reach.append("The planner's samples of emptied tables: that needs a superuser.")

    async def _clear(self, table: str) -> None:
        session, report = self._session, self._report
        file = await value_of(session, _FILE, table)
        is_large = self._online and await value_of(session, _SIZE, table) > ONLINE_TABLE_BYTES
        try:
            if not is_large:
                await self._rewrite(table)
        except QueryCanceled:
            is_large = True
        except LockNotAvailable:
            report.obstacles.append(f"The table {table}: it was never free. Try later.")
            return
        if is_large:
            # Truncation would take the lock that this avoids.
            await session.execute(SQL("VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) {}").format(Identifier(table)))
            report.too_large.append(table)
        elif await value_of(session, _FILE, table) == file:
            report.out_of_reach.append(f"The table {table}: only its owner, or the database's, may rewrite it.")
        else:
            report.rewritten.append(table)

    async def _rewrite(self, table: str) -> None:
        """Requests queue behind a lock that is waited for, so this waits briefly and often."""
        hold_ms = ONLINE_HOLD_MS if self._online else 0
        for tries_left in reversed(range(ONLINE_TRIES if self._online else FULL_TRIES)):
            await self._session.execute(f"SET lock_timeout = {LOCK_WAIT_MS}; SET statement_timeout = {hold_ms}")
            started = monotonic()
            try:
                await self._session.execute(SQL("VACUUM FULL {}").format(Identifier(table)))
                return
            except LockNotAvailable:
                if not tries_left:
                    raise
                await asyncio.sleep(RETRY_PAUSE_S)
            finally:
                await self._session.execute(NO_TIME_LIMITS)
                if self._online:
                    # So that those who waited for this table do not meet the next one's lock.
                    await asyncio.sleep(monotonic() - started)
