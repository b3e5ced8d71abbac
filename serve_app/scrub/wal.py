"""Clears the write-ahead log. Postgres keeps old segments under new names, with their bytes, to write over later."""

import asyncio

from psycopg.errors import InsufficientPrivilege

from serve_app.scrub.session import Session, value_of

SWITCH_PAUSE_S = 0.05

_SEGMENTS = "FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'"


async def clear_wal(session: Session) -> str | None:
    """Returns why it could not, if so."""
    try:
        last_used = await _end_segment(session)
        await session.execute("CHECKPOINT")
        last_recycled = await value_of(session, f"SELECT max(name) {_SEGMENTS}")
        while await _end_segment(session) < last_recycled:
            await asyncio.sleep(SWITCH_PAUSE_S)
        if await value_of(session, f"SELECT min(name) {_SEGMENTS}") <= last_used:
            return "Postgres keeps old segments for a standby, an archive or `wal_keep_size`."
    except InsufficientPrivilege:
        return "that needs a superuser, or pg_checkpoint, pg_monitor and the right to run pg_switch_wal."
    return None


async def _end_segment(session: Session) -> str:
    """Fill the rest of the current segment with empty pages, and return its name."""
    # A switch does nothing in a segment with no record, and this commits one.
    await session.execute("SELECT pg_current_xact_id()")
    return str(await value_of(session, "SELECT pg_walfile_name(pg_switch_wal() - 1)"))
