"""Restores a backup, migrates it and reapplies later erasures, all in one transaction."""

from pathlib import Path
from typing import NamedTuple, cast

import psycopg
from sqlalchemy import NullPool, create_engine
from sqlmodel import Session

from serve_app.backup.file import BackupReader, Manifest
from serve_app.backup.later import check_log, gather_later
from serve_app.backup.loading import load
from serve_app.backup.replay import replay
from serve_app.crypto.vault import Vault
from serve_app.erasures.log_file import LogFile
from serve_app.errors import SetupError
from serve_app.settings import Settings
from serve_app.storage.catalog import NO_TIME_LIMITS, Connection, columns_by_table, explained
from serve_app.storage.store import SETUP_LOCK, known_formats, migrate, reachable
from serve_app.storage.unlocking import unlock

# A webhook's message id comes from its row's, and a receiver drops one that it has seen since the backup.
_FRESH_MESSAGE_IDS = "SELECT setval('outbox_id_seq', greatest(nextval('outbox_id_seq'), clock_us()))"


class Restored(NamedTuple):
    taken_us: int
    memories: int
    reapplied: int
    last_erasure_us: int | None
    foreign_tables: list[str]


def restore(settings: Settings, path: Path, log: LogFile | None, *, allow_missing: bool = False) -> Restored:
    with explained("The restore failed, and changed nothing"), path.open("rb") as file:
        backup = BackupReader(file, path)
        manifest = backup.manifest
        vault = _proven(settings, manifest, path)
        check_log(log, vault, manifest, allow_missing)
        with reachable(settings) as conninfo:
            engine = create_engine(
                "postgresql+psycopg://",
                creator=lambda: psycopg.connect(conninfo),
                poolclass=NullPool,
                hide_parameters=True,
            )
            with Session(engine) as session, session.begin():
                connection = cast(Connection, session.connection().connection.driver_connection)
                connection.execute(NO_TIME_LIMITS + "; SET synchronous_commit = on")
                # A server that starts meanwhile waits here, and then finds all of the store or none.
                connection.execute("SELECT pg_advisory_xact_lock(%s)", [SETUP_LOCK])
                others = set(columns_by_table(connection))
                _require_empty(settings, others)
                migrate(session.connection(), manifest.revision)
                foreign_tables = load(connection, backup, set(columns_by_table(connection)) - others)
                migrate(session.connection())
                reapplied, last_erasure_us = gather_later(connection, log, manifest, allow_missing)
                replay(session, connection, vault)
                connection.execute(_FRESH_MESSAGE_IDS)
                [(memories,)] = connection.execute("SELECT coalesce(sum(size), 0)::bigint FROM banks")
    return Restored(manifest.taken_us, memories, reapplied, last_erasure_us, foreign_tables)


def _proven(settings: Settings, manifest: Manifest, path: Path) -> Vault:
    if manifest.revision not in known_formats():
        raise SetupError(f"{path} is in format {manifest.revision}, of a later release. Upgrade Retentive.")
    return unlock(settings, manifest.secrets)


def _require_empty(settings: Settings, tables: set[str]) -> None:
    if "alembic_version" in tables:
        place, other = ("The database", "database") if settings.database_url else (settings.data_dir, "data folder")
        raise SetupError(
            f"{place} already holds a store, which was left alone. Restore into a new {other}, "
            "before any server or other command has opened it."
        )
