import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serve_app.crypto.root_key import root_key_path
from serve_app.errors import SetupError
from serve_app.settings import Settings, load_settings
from serve_app.storage.embedded import EmbeddedPostgres

if TYPE_CHECKING:
    from serve_app.storage.store import Store

DataDir = Annotated[
    Path | None,
    typer.Option(help="Holds the root key and the embedded Postgres.", show_default="~/.local/share/retentive"),
]


def settings_for(data_dir: Path | None) -> Settings:
    settings = load_settings()
    return settings.model_copy(update={"data_dir": data_dir.expanduser().resolve()}) if data_dir else settings


def back_up_notice(settings: Settings) -> str:
    return f"Made the root key {root_key_path(settings)}. Back it up: without it, no memory can be read."


@contextmanager
def store_for(settings: Settings, *, may_create: bool = False) -> Iterator["Store"]:
    # Imported here, so that the commands that open no store start a second sooner.
    from serve_app.storage.store import open_store

    embedded = settings.database_url is None
    if embedded and not may_create and not EmbeddedPostgres(settings.data_dir).exists():
        raise SetupError(f"There is no store in {settings.data_dir}. Give --data-dir, or run `retentive up`.")
    with open_store(settings, may_make_root_key=embedded) as store:
        if store.made_root_key:
            typer.echo(back_up_notice(settings), err=True)
        yield store


def printable(text: str) -> str:
    """Control characters in a name must not reach the terminal."""
    return text if text.isprintable() else json.dumps(text)
