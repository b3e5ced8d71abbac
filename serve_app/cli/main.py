"""The `retentive` command."""

import sys
from typing import Annotated

import typer

from serve_app.cli import backup, doctor, keys, memories, rotation, tenants, transfer
from serve_app.cli.options import DataDir, printable, settings_for, store_for
from serve_app.errors import RetentiveError

# Typer's tracebacks would show local variables, which hold secrets.
app = typer.Typer(
    help="A self-hosted memory service for AI agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(keys.key_commands, name="key")
app.add_typer(tenants.tenant_commands, name="tenant")
app.add_typer(keys.server_commands, name="server")
app.add_typer(rotation.rotate_commands, name="rotate")
for command in (memories.add, memories.search, memories.forget, memories.status, backup.backup, backup.restore):
    app.command()(command)
app.command("erasure-log")(backup.write_erasure_log)
app.command()(backup.scrub)
app.command()(doctor.doctor)
app.command("import")(transfer.import_memories)
app.command("export")(transfer.export_memories)


@app.command()
def up(
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8420,
) -> None:
    """Run everything on this machine. Ctrl-C stops it all."""
    from serve_app.cli.up import run_server

    run_server(settings_for(data_dir), host, port)


@keys.server_commands.command()
def reencoding(data_dir: DataDir = None) -> None:
    """Show how many memories have been encoded by the model that RETENTIVE_MODEL names."""
    from serve_app.encoding.model import prepare_model
    from serve_app.encoding.progress import count_encoded

    settings = settings_for(data_dir)
    with store_for(settings) as store:
        done, total = count_encoded(store.engine, prepare_model(settings).manifest.encoder_id)
    typer.echo(f"{done:,} of {total:,} memories are encoded by {settings.model}.")


def main() -> None:
    try:
        app()
    except RetentiveError as error:
        # A server's refusal may quote what it was sent.
        sys.exit("\n".join(map(printable, f"retentive: {error.detail}".expandtabs().split("\n"))))
    except (PermissionError, FileExistsError, FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        sys.exit(f"retentive: {error.filename} cannot be used: {error.strerror}.")
