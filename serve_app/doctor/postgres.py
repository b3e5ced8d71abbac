"""Checks of Postgres itself, and of the way to it."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from serve_app.doctor.findings import Finding, failure, ok, warning
from serve_app.errors import SetupError
from serve_app.storage.database import PLANNER
from serve_app.storage.programs import MAJOR_VERSION

OLDEST_VERSION = 14
"""The migrations use `RETURN` in SQL functions."""
MAX_SKEW_S = 1.0
NOTICE_TIMEOUT_S = 2.0
STATEMENT_TIMEOUT_S = 30

Connection = psycopg.Connection[tuple[Any, ...]]

_CONNECTIONS = """
SELECT (SELECT sum(numbackends)::int FROM pg_stat_database),
       current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
"""
# The library's own words may repeat a part of the URL, and in a malformed one that can be the password.
_CAUSES = {
    "password": "the password was refused or is missing",
    "does not exist": "the database or the user does not exist",
    "pg_hba.conf": "pg_hba.conf does not let this machine in",
    "too many": "it has no connection to spare",
    "slots are reserved": "it has no connection to spare",
    "Connection refused": "nothing listens on that port",
    "No such file": "nothing listens on that socket",
    "resolve host": "its host name is unknown",
    "timeout": "it did not answer in time",
    "database system is": "it is starting or stopping",
    "SSL": "TLS could not be set up",
}


def connect(conninfo: str, variable: str = "RETENTIVE_DATABASE_URL") -> Connection:
    try:
        connection = psycopg.connect(conninfo, autocommit=True, prepare_threshold=None)
    except psycopg.Error as error:
        cause = next((cause for words, cause in _CAUSES.items() if words in str(error)), "the connection failed")
        raise SetupError(f"It cannot be reached: {cause}. Check the server, and {variable}.") from None
    connection.read_only = True
    return connection


@contextmanager
def reading(connection: Connection) -> Iterator[None]:
    """A read-only transaction. It sets nothing on the session, which a pooler may hand to another client."""
    with connection.transaction():
        connection.execute(f"SET LOCAL statement_timeout = '{STATEMENT_TIMEOUT_S}s'")
        yield


def one_row(connection: Connection, statement: str, *parameters: object) -> tuple[Any, ...]:
    [row] = connection.execute(statement, parameters or None)
    return row


def check_version(connection: Connection) -> Finding:
    number, is_standby = one_row(connection, "SELECT current_setting('server_version_num')::int, pg_is_in_recovery()")
    if is_standby:
        return failure("postgres", "This is a standby, which takes no writes. Name the primary.")
    if (major := number // 10_000) < OLDEST_VERSION:
        return failure("postgres", f"Version {major} is too old. Upgrade it to {MAJOR_VERSION}.")
    return ok("postgres", f"Version {major} answers.")


def check_durability(connection: Connection) -> Finding:
    names = ["fsync", "full_page_writes", "synchronous_commit"]
    off = [name for name in names if one_row(connection, "SELECT current_setting(%s)", name) == ("off",)]
    if off:
        return failure("durability", f"A crash can lose acknowledged writes. Turn on: {', '.join(off)}.")
    return ok("durability", f"{', '.join(names)} are on.")


def check_connections(connection: Connection, per_replica: int) -> Finding:
    used, most = one_row(connection, _CONNECTIONS)
    text = f"{used} of {most} are in use, and a replica may open {per_replica}."
    if most - used >= max(per_replica, most // 5):
        return ok("connections", text)
    advice = "Raise max_connections, lower RETENTIVE_DATABASE_CONNECTIONS or add a pooler."
    return (failure if most - used < per_replica else warning)("connections", f"{text} {advice}")


def check_clock(connection: Connection) -> Finding:
    before = time.time()
    [theirs] = one_row(connection, "SELECT extract(epoch FROM clock_timestamp())::float8")
    if (skew_s := max(before - theirs, theirs - time.time(), 0)) > MAX_SKEW_S:
        return failure("clock", f"This machine and Postgres differ by {skew_s:,.1f} s. Run NTP on both.")
    return ok("clock", f"This machine and Postgres agree to within {MAX_SKEW_S:g} s.")


def check_notices(conninfo: str) -> Finding:
    topic = f"doctor_{secrets.token_hex(8)}"
    with connect(conninfo) as listener, connect(conninfo) as sender:
        listener.execute(f"LISTEN {topic}")
        sender.execute(f"NOTIFY {topic}")
        heard = list(listener.notifies(timeout=NOTICE_TIMEOUT_S, stop_after=1))
        listener.execute(f"UNLISTEN {topic}")
    if heard:
        return ok("listen", "Notifications arrive.")
    advice = "Let RETENTIVE_DATABASE_URL name Postgres itself, and RETENTIVE_POOLER_URL the pooler."
    return failure("listen", f"Notifications are lost, as behind a pooler in transaction mode. {advice}")


def check_pooler(conninfo: str) -> Finding:
    with connect(conninfo, "RETENTIVE_POOLER_URL") as connection:
        options = one_row(connection, "SELECT current_setting('enable_seqscan'), current_setting('enable_bitmapscan')")
    if options == ("off", "off"):
        return ok("pooler", "It answers, with the planner's options set.")
    return warning("pooler", f"Large banks may load slowly. Give its database connect_query='{PLANNER}'.")
