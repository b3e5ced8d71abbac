"""Opens the store: starts Postgres if it is ours, migrates it, and proves the root key."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine, create_engine, text
from sqlalchemy.exc import DBAPIError
from sqlmodel import Session

from serve_app.crypto.root_key import first_root_key
from serve_app.crypto.vault import Vault, new_secrets
from serve_app.errors import SetupError
from serve_app.settings import Settings
from serve_app.storage.database import connect, conninfo_of
from serve_app.storage.embedded import EmbeddedPostgres
from serve_app.storage.tables import Secret
from serve_app.storage.unlocking import hold_root_key, unlock

POOLED_CONNECTIONS = 4
SETUP_LOCK = 0x52544E56
_MIGRATIONS = Path(__file__).parent / "migrations"


@dataclass(frozen=True)
class Store:
    engine: Engine
    vault: Vault
    made_root_key: bool


@contextmanager
def reachable(settings: Settings) -> Iterator[str]:
    """Postgres's conninfo, while it runs. Unlike `open_store`, this leaves the database as it is."""
    if settings.database_url is None and not settings.standalone:
        raise SetupError("Set RETENTIVE_DATABASE_URL: this configuration uses an outside Postgres.")
    with nullcontext() if settings.database_url else EmbeddedPostgres(settings.data_dir).running():
        yield conninfo_of(settings)


@contextmanager
def open_store(settings: Settings, *, may_make_root_key: bool = False) -> Iterator[Store]:
    with reachable(settings) as conninfo, ExitStack() as stack:
        engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: connect(conninfo),
            pool_size=POOLED_CONNECTIONS,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        stack.callback(engine.dispose)
        try:
            store = _prepare(engine, settings, may_make_root_key and settings.standalone)
        except DBAPIError as error:
            raise SetupError(f"Postgres could not be set up: {error.orig}") from None
        yield store


def _prepare(engine: Engine, settings: Settings, may_make_root_key: bool) -> Store:
    # One locked transaction: processes may start together, and a wrong key changes nothing.
    with Session(engine) as session, session.begin():
        connection = session.connection()
        connection.execute(text("SELECT pg_advisory_xact_lock(:id)"), {"id": SETUP_LOCK})
        migrate(connection)
        sealed, made_root_key = hold_root_key(connection), False
        if not sealed:
            root_key, made_root_key = first_root_key(settings, may_make_root_key)
            sealed = new_secrets(root_key)
            session.add_all(Secret(name=name, sealed_value=value) for name, value in sealed.items())
        return Store(engine, unlock(settings, sealed), made_root_key)


def known_formats() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory(_MIGRATIONS).walk_revisions()]


def migrate(connection: Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known_formats():
        raise SetupError(
            f"The database is in format {current}, which this release does not know. "
            "Upgrade Retentive, or give it a database of its own."
        )
    command.upgrade(config, revision)
