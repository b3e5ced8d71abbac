import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from psycopg.conninfo import make_conninfo
from pydantic import SecretStr
from sqlmodel import SQLModel

import serve_app.code.tables
import serve_app.erasures.tables  # noqa: F401
from loadtests.server import free_port
from serve_app.errors import SetupError
from serve_app.settings import Settings
from serve_app.storage.embedded import EmbeddedPostgres
from serve_app.storage.store import open_store


def open_and_close(settings: Settings, **changes: object) -> None:
    with open_store(settings.model_copy(update=changes), may_make_root_key=True):
        pass


def test_the_migrations_build_the_declared_tables(settings: Settings) -> None:
    with open_store(settings) as store, store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": False})
        assert compare_metadata(context, SQLModel.metadata) == []


def test_processes_that_start_together_share_one_store(settings: Settings) -> None:
    environment = {
        "RETENTIVE_DATABASE_URL": settings.database_url.get_secret_value(),
        "RETENTIVE_ROOT_KEY": settings.root_key.get_secret_value(),
        "RETENTIVE_DATA_DIR": str(settings.data_dir),
    }
    command = [sys.executable, "-m", "serve_app", "server", "token"]
    starts = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(4)]

    assert len({start.communicate()[0] for start in starts}) == 1
    assert [start.returncode for start in starts] == [0] * 4


def test_a_missing_or_wrong_root_key_stops_the_start_and_none_is_made(settings: Settings) -> None:
    open_and_close(settings)

    for key, fault in ((None, "missing"), (SecretStr("0" * 64), "wrong"), (SecretStr("short"), "too short")):
        with pytest.raises(SetupError, match=f"root key is {fault}"):
            open_and_close(settings, root_key=key)
    assert list(settings.data_dir.iterdir()) == []
    open_and_close(settings, root_key=SecretStr(f" {settings.root_key.get_secret_value()}\r\n"))


def test_a_database_from_a_later_release_is_refused(settings: Settings, database_url: str) -> None:
    open_and_close(settings)
    with psycopg.connect(database_url) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(SetupError, match="format 9999"):
        open_and_close(settings)


def test_a_cluster_needs_its_database_and_key_given(settings: Settings) -> None:
    for missing in ("database_url", "root_key"):
        with pytest.raises(SetupError, match=f"RETENTIVE_{missing.upper()}"):
            open_and_close(settings, standalone=False, **{missing: None})


@pytest.mark.parametrize(
    "url", ["mysql://user:hunter2@host/name", "postgresql+psycopg://user:hunter2@127.0.0.1:{port}/name"]
)
def test_a_bad_database_url_is_reported_without_its_password(url: str, tmp_path: Path) -> None:
    with pytest.raises(SetupError, match="Postgres") as refusal:
        open_and_close(Settings(database_url=url.format(port=free_port()), data_dir=tmp_path))
    assert "hunter2" not in refusal.value.detail


def test_the_embedded_server_wants_its_password_and_opens_no_port(postgres: EmbeddedPostgres) -> None:
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(make_conninfo(postgres.conninfo(), password="guess"))
    with psycopg.connect(postgres.conninfo()) as connection:
        shown = [
            connection.execute(f"SHOW {name}").fetchone()[0]
            for name in ("listen_addresses", "fsync", "synchronous_commit")
        ]
    assert shown == ["", "on", "on"]
