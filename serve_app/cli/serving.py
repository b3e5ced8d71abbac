"""`retentive up` and `retentive server`."""

import time
from typing import Annotated

import typer

from serve_app.cli.keys import tenants_in
from serve_app.cli.options import DataDir, settings_for, store_for
from serve_app.desk.view import MAX_AGE_S

server_commands = typer.Typer(help="About this server.", no_args_is_help=True)


def up(
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8420,
) -> None:
    """Run everything on this machine. Ctrl-C stops it all."""
    from serve_app.cli.up import run_server

    run_server(settings_for(data_dir), host, port)


@server_commands.command()
def token(
    new_token: Annotated[
        bool, typer.Option("--new-token", help="Replace it. Once this returns, no replica accepts the old one.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Print the key of the tenant `default`, which `retentive up` shows."""
    with tenants_in(data_dir) as tenants:
        typer.echo(tenants.server_token(renew=new_token))
    if new_token:
        time.sleep(MAX_AGE_S)


@server_commands.command()
def reencoding(data_dir: DataDir = None) -> None:
    """Show how many memories have been encoded by the model that RETENTIVE_MODEL names."""
    from serve_app.encoding.model import prepare_model
    from serve_app.encoding.progress import count_encoded

    settings = settings_for(data_dir)
    with store_for(settings) as store:
        done, total = count_encoded(store.engine, prepare_model(settings).manifest.encoder_id)
    typer.echo(f"{done:,} of {total:,} memories are encoded by {settings.model}.")
