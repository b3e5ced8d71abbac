"""A scrub's own connection, on which each statement commits by itself, as VACUUM needs."""

from typing import Any

import psycopg

Session = psycopg.AsyncConnection[tuple[Any, ...]]

SCRUB_LOCK = 0x52544E53
"""Held for the session, by whichever replica or command is scrubbing."""


async def connect(conninfo: str) -> Session:
    return await psycopg.AsyncConnection.connect(conninfo, autocommit=True, prepare_threshold=None)


async def value_of(session: Session, query: str, *parameters: object) -> Any:
    [(value,)] = await (await session.execute(query, parameters or None)).fetchall()
    return value
