"""What Postgres says the store is made of, so that backup and scrub keep no list of tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy.exc import DBAPIError

from serve_app.errors import SetupError

Connection = psycopg.Connection[tuple[Any, ...]]

OWN_TABLES = """
SELECT oid FROM pg_class WHERE relkind = 'r' AND relnamespace = (
    SELECT oid FROM pg_namespace WHERE nspname = current_schema())
"""
# A role's own limits are meant for requests.
NO_TIME_LIMITS = "SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0"
_COLUMNS = f"""
SELECT c.relname, array_agg(a.attname::text ORDER BY a.attnum) FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.oid IN ({OWN_TABLES}) AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '' GROUP BY 1 ORDER BY 1
"""


def columns_by_table(connection: Connection) -> dict[str, list[str]]:
    return dict(connection.execute(_COLUMNS).fetchall())


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """For a command: Postgres's reason, without the detail that may quote a row."""
    try:
        yield
    except (psycopg.Error, DBAPIError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise SetupError(f"{failure}: {str(cause).strip().splitlines()[0]}") from None
    except OSError as error:
        if error.filename:
            raise
        raise SetupError(f"{failure}: {error.strerror}.") from None
