"""Commands that rotate encryption keys. They go straight to the store, whether or not servers are running."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated

import typer

from serve_app.cli.options import DataDir, printable, settings_for, store_for
from serve_app.errors import InvalidRequest, SetupError
from serve_app.records.scope_ids import clean_scope_id

rotate_commands = typer.Typer(help="Replace encryption keys while servers run.", no_args_is_help=True)


class Provider(StrEnum):
    FILE = "file"
    VARIABLE = "variable"
    KMS = "kms"


@contextmanager
def _resumable() -> Iterator[None]:
    from sqlalchemy.exc import DBAPIError

    try:
        yield
    except DBAPIError as error:
        raise SetupError(f"Postgres cut the rotation short. Nothing is lost: run this again. {error.orig}") from None


@rotate_commands.command()
def root(
    to: Annotated[
        Provider | None,
        typer.Option(case_sensitive=False, help="Where the new key is kept, if the settings leave a choice."),
    ] = None,
    servers_are_ready: Annotated[
        bool, typer.Option("--servers-are-ready", help="Every running server can get the new key.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Replace the root key, or move it to another provider. If it is cut short, run it again."""
    from serve_app.rotation.root import rotate_root

    settings = settings_for(data_dir)
    with store_for(settings) as store, _resumable():
        typer.echo(rotate_root(store, settings, to, servers_are_ready=servers_are_ready))


@rotate_commands.command()
def tenant(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every tenant.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Give a tenant a new key, and drop the old one. If it is cut short, run it again."""
    from serve_app.rotation.tenants import rotate_tenants

    if (name is not None) == every:
        raise InvalidRequest("Give either a tenant's name or `--all`.")
    chosen = None if name is None else clean_scope_id("NAME", name)
    with store_for(settings_for(data_dir)) as store, _resumable():
        for done in rotate_tenants(store, chosen):
            typer.echo(f"Rotated the key of {printable(done)}.")
