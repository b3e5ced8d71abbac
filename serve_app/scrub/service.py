"""Scrubs on demand, or on a schedule that all Metadata replicas share through Postgres."""

import asyncio

import psycopg

from serve_app.errors import SetupError
from serve_app.kit.faults import logger
from serve_app.scrub.scrubber import Report, Scrubber
from serve_app.scrub.session import SCRUB_LOCK, connect, value_of
from serve_app.settings import Settings
from serve_app.storage.database import conninfo_of

CHECK_INTERVAL_S = 600

_TRY_LOCK = f"SELECT pg_try_advisory_lock({SCRUB_LOCK})"
_IS_DUE = """
SELECT scrubbed_us + %s::float8 * 3600e6 <= clock_us() AND EXISTS (SELECT FROM erasures WHERE xact >= scrubbed_xact)
FROM erasure_state
"""


async def scrub_now(settings: Settings, *, online: bool = False) -> Report:
    async with await connect(conninfo_of(settings)) as session:
        if not await value_of(session, _TRY_LOCK):
            raise SetupError("Another scrub is running. Try again when it has ended.")
        return await Scrubber(session, online=online, with_wal=True).run()


async def scrub_if_due(settings: Settings) -> Report | None:
    async with await connect(conninfo_of(settings)) as session:
        if await value_of(session, _TRY_LOCK) and await value_of(session, _IS_DUE, settings.scrub_hours):
            # A checkpoint and empty segments would fall on an outside server's other users, standbys and archive.
            return await Scrubber(session, online=True, with_wal=settings.database_url is None).run()
    return None


async def scrub_on_schedule(settings: Settings) -> None:
    while settings.scrub_hours:
        # Not at once: a start has enough to do.
        await asyncio.sleep(min(CHECK_INTERVAL_S, settings.scrub_hours * 3600))
        try:
            if report := await scrub_if_due(settings):
                logger.info("Scrubbed %d tables.", len(report.rewritten))
                for shortfall in report.shortfalls():
                    logger.warning("Not scrubbed. %s", shortfall)
        except psycopg.Error as error:
            logger.warning("The scrub failed: %s (SQLSTATE %s)", type(error).__name__, error.sqlstate)
