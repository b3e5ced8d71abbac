"""Connections to Postgres for the serving processes."""

import re
import select
from collections.abc import Mapping, Sequence
from typing import Any, LiteralString

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg_pool import AsyncConnectionPool
from pydantic import SecretStr

from serve_app.errors import SetupError, TryAgain, Unavailable
from serve_app.kit.faults import logger
from serve_app.settings import Settings
from serve_app.storage.embedded import EmbeddedPostgres

# A silent network must become an error within seconds.
_CONNECTION_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
    "application_name": "retentive",
}
# Plans are cached while tables are small, and statistics hide the one large bank among many small ones.
# Every statement here has an index that is right at any size.
PLANNER = "SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off"
# Or Postgres would keep the connections of a node that has vanished, and their locks, for two hours.
_KEEPALIVE = (
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3; "
    "SET tcp_user_timeout = 10000"
)
_FENCED, _DEADLOCK, _ID_TAKEN, _TENANT_ERASED = "RT001", "40P01", "23505", "23503"

Parameters = Sequence[object] | Mapping[str, object]


def conninfo_of(settings: Settings) -> str:
    if settings.database_url is None:
        return EmbeddedPostgres(settings.data_dir).conninfo()
    return _conninfo(settings.database_url, "RETENTIVE_DATABASE_URL")


def pooler_conninfo_of(settings: Settings) -> str | None:
    return _conninfo(settings.pooler_url, "RETENTIVE_POOLER_URL") if settings.pooler_url else None


def _conninfo(secret: SecretStr, variable: str) -> str:
    url = re.sub(r"^postgres(ql)?\+\w+:", "postgresql:", secret.get_secret_value().strip())
    try:
        return make_conninfo("", **(_CONNECTION_DEFAULTS | conninfo_to_dict(url)))
    except psycopg.Error:
        raise SetupError(f"{variable} is not a Postgres URL such as postgresql://user:password@host/name.") from None


def connect(conninfo: str, *, autocommit: bool = False) -> psycopg.Connection[tuple[Any, ...]]:
    connection = psycopg.connect(conninfo, autocommit=True)
    connection.execute(_KEEPALIVE)
    connection.autocommit = autocommit
    return connection


async def _configure(connection: psycopg.AsyncConnection[Any]) -> None:
    await connection.execute(f"{PLANNER}; {_KEEPALIVE}", prepare=False)


class Database:
    """A pool on which each statement is prepared, and is a transaction of its own."""

    def __init__(self, settings: Settings) -> None:
        self.conninfo = conninfo_of(settings)
        """Of Postgres itself, for what needs a session."""
        # A pooler keeps neither prepared statements nor options from one transaction to the next.
        pooler = pooler_conninfo_of(settings)
        self._pool = AsyncConnectionPool(
            pooler or self.conninfo,
            min_size=1,
            max_size=settings.database_connections,
            timeout=5,
            # Then the next request tries afresh. The pool's own back-off would outlast a long outage by as long again.
            reconnect_timeout=1,
            kwargs={"autocommit": True, "prepare_threshold": None if pooler else 0},
            configure=None if pooler else _configure,
            open=False,
        )

    async def open(self, wait: bool = True) -> None:
        await self._pool.open(wait=wait)

    async def close(self) -> None:
        await self._pool.close()

    async def run(self, statement: LiteralString, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        try:
            connection = await self._live_connection()
            try:
                cursor = await connection.execute(statement, parameters, binary=True)
                return await cursor.fetchall() if cursor.rownumber is not None else []
            finally:
                await self._pool.putconn(connection)
        except psycopg.Error as error:
            if error.sqlstate in (_FENCED, _DEADLOCK, _ID_TAKEN, _TENANT_ERASED):
                raise TryAgain("The memories are moving between shards; try again shortly.") from None
            logger.warning("Postgres failed: %s (SQLSTATE %s)", type(error).__name__, error.sqlstate)
            raise Unavailable("The database is not available; try again shortly.") from None

    async def _live_connection(self) -> psycopg.AsyncConnection[Any]:
        while True:
            connection = await self._pool.getconn()
            # An idle connection has something to read only if Postgres has hung up, as in a restart.
            socket = select.poll()
            socket.register(connection.fileno(), select.POLLIN)
            if not socket.poll(0):
                return connection
            await connection.close()
            await self._pool.putconn(connection)
