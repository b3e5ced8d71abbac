"""Runs the checks in order, leaving out those that an earlier failure makes pointless. It changes nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import psycopg

from serve_app.crypto.vault import Vault
from serve_app.doctor import contents, machine, postgres, serving
from serve_app.doctor.findings import Finding, failure, ok, warning
from serve_app.doctor.postgres import Connection, reading
from serve_app.encoding.model import model_folder, pick_device
from serve_app.errors import SetupError
from serve_app.settings import Settings
from serve_app.storage.database import conninfo_of, pooler_conninfo_of
from serve_app.storage.embedded import EmbeddedPostgres
from serve_app.storage.store import POOLED_CONNECTIONS
from serve_app.storage.unlocking import unlock


def examine(load_settings: Callable[[], Settings]) -> Iterator[Finding]:
    yield from machine.check_variables()
    try:
        settings = load_settings()
    except SetupError as error:
        yield failure("settings", error.detail)
        return
    yield ok("settings", "All are valid.")
    yield from machine.check_key_file(settings)
    device = pick_device(settings)
    yield machine.check_device(settings, device)
    yield machine.check_model(settings, device)
    yield machine.check_disk(settings.data_dir if settings.database_url is None else Path("/tmp"))
    try:
        conninfo = _conninfo(settings)
        connection = postgres.connect(conninfo)
    except SetupError as error:
        yield failure("postgres", error.detail)
        return
    except OSError as error:
        yield _unreadable("postgres", error)
        return
    with connection:
        yield from _examine_postgres(settings, conninfo, connection)
        yield (stored_format := _tried("format", lambda: contents.check_format(connection), reading(connection)))
        if stored_format.verdict == "ok":
            yield from _examine_store(settings, connection, model_folder(settings, device))


def _conninfo(settings: Settings) -> str:
    if settings.database_url is None:
        embedded = EmbeddedPostgres(settings.data_dir)
        if not settings.standalone:
            raise SetupError("Set RETENTIVE_DATABASE_URL: this configuration uses an outside Postgres.")
        if not embedded.exists():
            raise SetupError(f"There is no store in {settings.data_dir}. Give --data-dir or RETENTIVE_DATABASE_URL.")
        if not embedded.is_alive():
            raise SetupError("The embedded Postgres is not running. Run `retentive up`, and then this again.")
    return conninfo_of(settings)


def _examine_postgres(settings: Settings, conninfo: str, connection: Connection) -> Iterator[Finding]:
    per_replica = POOLED_CONNECTIONS + (0 if settings.pooler_url else settings.database_connections)
    checks: dict[str, Callable[[], Finding]] = {
        "postgres": lambda: postgres.check_version(connection),
        "durability": lambda: postgres.check_durability(connection),
        "connections": lambda: postgres.check_connections(connection, per_replica),
        "clock": lambda: postgres.check_clock(connection),
        "listen": lambda: postgres.check_notices(conninfo),
    }
    if settings.pooler_url:
        checks["pooler"] = lambda: postgres.check_pooler(str(pooler_conninfo_of(settings)))
    for name, check in checks.items():
        yield _tried(name, check, nullcontext())


def _examine_store(settings: Settings, connection: Connection, model: Path) -> Iterator[Finding]:
    checks: dict[str, Callable[[], Finding]] = {
        "leases": lambda: serving.check_leases(connection),
        "outbox": lambda: serving.check_outbox(connection),
        "tenants": lambda: contents.check_tenants(connection),
        "counts": lambda: contents.check_counts(connection),
    }

    def open_vault() -> Finding:
        vault = _vault(settings, connection)
        checks["rows"] = lambda: contents.check_rows(connection, vault)
        checks["shards"] = lambda: serving.check_shards(connection, vault)
        return ok("root key", "It opens this store.")

    yield _tried("root key", open_vault, reading(connection))
    if model.exists():
        checks["encoding"] = lambda: serving.check_encoding(connection, model)
    for name, check in checks.items():
        yield _tried(name, check, reading(connection))


def _vault(settings: Settings, connection: Connection) -> Vault:
    """Not through `open_store`, which would migrate."""
    return unlock(settings, dict(connection.execute("SELECT name, sealed_value FROM secrets").fetchall()))


def _tried(name: str, check: Callable[[], Finding], within: AbstractContextManager[None]) -> Finding:
    try:
        with within:
            return check()
    except SetupError as error:
        return failure(name, error.detail)
    except psycopg.errors.QueryCanceled:
        return warning(name, f"The check was given up after {postgres.STATEMENT_TIMEOUT_S} s. Try at a quieter time.")
    except psycopg.Error as error:
        return failure(name, f"The check could not be made ({type(error).__name__}). See Postgres's log.")
    except OSError as error:
        return _unreadable(name, error)


def _unreadable(name: str, error: OSError) -> Finding:
    return failure(name, f"{error.filename} cannot be read: {error.strerror}. Run this as the server's user.")
