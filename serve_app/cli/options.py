from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from serve_app.errors import InvalidRequest, SetupError

# Settings and the store are imported where they are used, so that the commands that only call a server start sooner.
if TYPE_CHECKING:
    from serve_app.settings import Settings
    from serve_app.storage.store import Store

_HARMLESS = "\u00a0\u200c\u200d\u202f\u3000"
"""Spaces and joiners, which Python calls unprintable, and ordinary writing needs."""

DataDir = Annotated[
    Path | None,
    typer.Option(help="Holds the root key and the embedded Postgres.", show_default="~/.local/share/retentive"),
]


def settings_for(data_dir: Path | None) -> "Settings":
    from serve_app.settings import load_settings

    settings = load_settings()
    return settings.model_copy(update={"data_dir": data_dir.expanduser().resolve()}) if data_dir else settings


def back_up_notice(settings: "Settings") -> str:
    from serve_app.crypto.root_key import root_key_path

    return f"Made the root key {root_key_path(settings)}. Back it up: without it, no memory can be read."


@contextmanager
def store_for(settings: "Settings", *, may_create: bool = False) -> Iterator["Store"]:
    from serve_app.erasures.log_file import log_path_of
    from serve_app.erasures.mirror import try_write_out
    from serve_app.storage.embedded import EmbeddedPostgres
    from serve_app.storage.store import open_store

    embedded = settings.database_url is None
    if embedded and not may_create and not EmbeddedPostgres(settings.data_dir).exists():
        raise SetupError(f"There is no store in {settings.data_dir}. Give --data-dir, or run `retentive up`.")
    with open_store(settings, may_make_root_key=embedded) as store:
        if store.made_root_key:
            typer.echo(back_up_notice(settings), err=True)
        yield store
        # No server may be running to copy what this command erased.
        if embedded and (log_path := log_path_of(settings)) and (fault := try_write_out(store, log_path)):
            typer.echo(fault, err=True)


def json_object(option: str, text: str | None) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidRequest(f"{option} must be a JSON object: {error}.") from None


def printable(text: str) -> str:
    """Control characters must not reach the terminal, so they are shown as escapes."""
    return "".join(char if char.isprintable() or char in _HARMLESS else ascii(char)[1:-1] for char in text)
