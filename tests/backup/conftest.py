from collections.abc import Iterator
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from pydantic import SecretStr

from serve_app.settings import Settings


@pytest.fixture
def target(settings: Settings, database_url: str, tmp_path: Path) -> Iterator[Settings]:
    """An empty database, with the root key of `settings`."""
    name = f"{conninfo_to_dict(database_url)['dbname']}_restored"
    url = SecretStr(make_conninfo(database_url, dbname=name))
    with psycopg.connect(make_conninfo(database_url, dbname="postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield settings.model_copy(update={"database_url": url, "data_dir": tmp_path / "restored"})
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
