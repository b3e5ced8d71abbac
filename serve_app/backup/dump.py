"""Writes one snapshot of the store to a file. It needs no root key, and migrates nothing.

The pg_dump that comes with the embedded Postgres is built without TLS, so it could not reach most outside servers.
"""

from pathlib import Path

import psycopg
from psycopg.sql import SQL, Composed, Identifier

from serve_app.backup.file import BackupWriter, Manifest, is_backup_or_empty
from serve_app.errors import SetupError
from serve_app.kit.files import replacing
from serve_app.settings import Settings
from serve_app.storage.catalog import NO_TIME_LIMITS, Connection, columns_by_table, explained
from serve_app.storage.embedded import EmbeddedPostgres
from serve_app.storage.store import reachable
from serve_app.storage.unlocking import SECRETS

LEFT_OUT = ("alembic_version", "leases", "shards")
"""A restore's migrations make these anew."""

_STAMP = "SELECT version_num, (extract(epoch FROM now()) * 1000000)::bigint FROM alembic_version"
_SEQUENCES = "SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema() AND last_value > 0"


def copying(table: str, columns: list[str], direction: SQL) -> Composed:
    names = SQL(", ").join(map(Identifier, columns))
    return SQL("COPY {} ({}) {} (FORMAT binary)").format(Identifier(table), names, direction)


def back_up(settings: Settings, path: Path) -> Manifest:
    if settings.database_url is None and not EmbeddedPostgres(settings.data_dir).exists():
        raise SetupError(f"There is no store in {settings.data_dir}. Give --data-dir, or run `retentive up`.")
    _require_replaceable(path)
    with (
        explained("The backup failed"),
        replacing(path) as file,
        reachable(settings) as conninfo,
        psycopg.connect(conninfo, autocommit=True) as connection,
    ):
        connection.execute(NO_TIME_LIMITS)
        manifest = _begin_snapshot(connection)
        writer = BackupWriter(file, manifest)
        for table, columns in manifest.tables.items():
            with connection.cursor().copy(copying(table, columns, SQL("TO STDOUT"))) as rows:
                for row in rows:
                    writer.write(row)
            writer.end_part()
    return manifest


def _require_replaceable(path: Path) -> None:
    """A slip of the hand must not replace the root key, or a device."""
    if not path.parent.is_dir():
        raise SetupError(f"There is no folder {path.parent}.")
    if path.exists() and not (path.is_file() and is_backup_or_empty(path)):
        raise SetupError(f"{path} exists and is not a backup, so it was left alone. Name another file.")


def _begin_snapshot(connection: Connection) -> Manifest:
    names = columns_by_table(connection).keys()
    if not names >= {"alembic_version", "secrets"}:
        raise SetupError("The database holds no Retentive store.")
    connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    # Before the snapshot: a table that a migration rewrote after it would read as empty.
    connection.execute(SQL("LOCK {} IN ACCESS SHARE MODE").format(SQL(", ").join(map(Identifier, names))))
    [(revision, taken_us)] = connection.execute(_STAMP)
    tables = {name: columns for name, columns in columns_by_table(connection).items() if name not in LEFT_OUT}
    secrets: dict[str, bytes] = dict(connection.execute(SECRETS).fetchall())
    return Manifest(revision, taken_us, secrets, tables, dict(connection.execute(_SEQUENCES).fetchall()))
