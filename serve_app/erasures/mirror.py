"""Keeps a file up to date with the erasure log. The file loses an entry only to age, never because Postgres did."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from serve_app.erasures.entries import Erasure
from serve_app.erasures.log_file import FORMAT, Bookmark, Heading, LogFile, log_path_of, store_id_of
from serve_app.errors import SetupError
from serve_app.kit.faults import logger
from serve_app.kit.files import locked
from serve_app.kit.times import DAY_US
from serve_app.settings import Settings
from serve_app.storage.store import Store

INTERVAL_S = 1.0
ENTRIES_AT_ONCE = 100

# By whole days, so that a file is rewritten once a day at most.
PRUNING = f"""
WITH pruned AS (DELETE FROM erasures WHERE erased_us < %s::bigint / {DAY_US} * {DAY_US} RETURNING erased_us)
UPDATE erasure_state SET complete_since_us = greatest(complete_since_us, (SELECT max(erased_us) + 1 FROM pruned))
WHERE EXISTS (SELECT FROM pruned)
"""
_STATE = "SELECT lineage, pg_current_snapshot()::text, complete_since_us FROM erasure_state"
_ALL = "SELECT id, erased_us, kind, tenant_id, subject, parts FROM erasures"
# Transactions commit in another order than they are numbered in, so only a snapshot can say what is new.
_UNSEEN = f"""
{_ALL} WHERE xact >= pg_snapshot_xmin(%(seen)s::pg_snapshot)::text::bigint
AND xact < pg_snapshot_xmax(pg_current_snapshot())::text::bigint
AND NOT pg_visible_in_snapshot(xact::text::xid8, %(seen)s::pg_snapshot)
"""


def write_out(store: Store, path: Path, *, thorough: bool = False) -> None:
    """Add what the file lacks. If `thorough`, its bookmark is not trusted."""
    file, store_id = LogFile(path), store_id_of(store.vault)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        locked(path.with_name(path.name + ".lock")),
        store.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection,
    ):
        lineage, snapshot, since_us = connection.exec_driver_sql(_STATE).one()
        now = Bookmark(lineage, snapshot)
        if file.is_begun() and (other := file.heading().store) != store_id:
            _set_aside(path, other)
        if not file.is_begun():
            file.rewrite(Heading(FORMAT, store_id, since_us), _entries(connection, _ALL), now)
            return
        heading, last = file.heading(), file.bookmark()
        if last and _leads_to(last, now) and not thorough:
            unseen = _entries(connection, _UNSEEN, seen=last.snapshot)
            if since_us <= heading.complete_since_us:
                if first := next(unseen, None):
                    file.append(chain([first], unseen), now)
                return
            entries: Iterator[Erasure] = chain(file.entries(), unseen)
        else:
            entries = _distinct(chain(file.entries(), _entries(connection, _ALL)))
        heading.complete_since_us = since_us = max(since_us, heading.complete_since_us)
        file.rewrite(heading, (entry for entry in entries if entry.erased_us >= since_us), now)


def try_write_out(store: Store, path: Path) -> str | None:
    """Returns what went wrong. Postgres still has the entries, so a later try makes up for it."""
    try:
        write_out(store, path)
    except (OSError, SQLAlchemyError, SetupError) as error:
        cause = type(error).__name__ if isinstance(error, SQLAlchemyError) else error
        return f"The erasure log could not be copied to {path}: {cause}"
    return None


async def keep_written_out(store: Store, settings: Settings) -> None:
    path = log_path_of(settings)
    if path is None:
        logger.warning("The erasure log is only in Postgres, and would be lost with it. Set RETENTIVE_ERASURE_LOG.")
        return
    last_fault = None
    try:
        while True:
            fault = await asyncio.to_thread(try_write_out, store, path)
            if fault and fault != last_fault:
                logger.warning("%s", fault)
            last_fault = fault
            await asyncio.sleep(INTERVAL_S)
    finally:
        await asyncio.to_thread(try_write_out, store, path)


def _entries(connection: Connection, query: str, **parameters: object) -> Iterator[Erasure]:
    with connection.exec_driver_sql(query, parameters, {"yield_per": ENTRIES_AT_ONCE}) as rows:
        yield from (Erasure(*row) for row in rows)


def _distinct(entries: Iterator[Erasure]) -> Iterator[Erasure]:
    seen: set[int] = set()
    for entry in entries:
        if entry.id.int not in seen:
            seen.add(entry.id.int)
            yield entry


def _leads_to(last: Bookmark, now: Bookmark) -> bool:
    """Not after a restore, or a recovery to an earlier time. A snapshot reads `xmin:xmax:running`."""
    return last.lineage == now.lineage and int(last.snapshot.split(":")[1]) <= int(now.snapshot.split(":")[1])


def _set_aside(path: Path, store_id: str) -> None:
    """A server that was started on an empty database by mistake must not cost the lost store its log."""
    aside = path.with_name(f"{path.name}.{store_id}")
    if aside.exists():
        raise SetupError(f"{path} is another store's erasure log. Give each store a file of its own.")
    path.rename(aside)
    logger.warning("%s was another store's erasure log, and is now %s.", path, aside)
