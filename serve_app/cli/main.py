"""The `retentive` command. Only the subcommand that runs is imported."""

import atexit
import gc
import sys
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from serve_app.cli.options import printable
from serve_app.errors import RetentiveError

COMMANDS = {
    "up": "serving:up",
    "add": "memories:add",
    "search": "memories:search",
    "forget": "memories:forget",
    "status": "memories:status",
    "import": "transfer:import_memories",
    "export": "transfer:export_memories",
    "key": "keys:key_commands",
    "tenant": "tenants:tenant_commands",
    "server": "serving:server_commands",
    "doctor": "doctor:doctor",
    "backup": "backup:backup",
    "restore": "backup:restore",
    "erasure-log": "backup:write_erasure_log",
    "scrub": "backup:scrub",
    "rotate": "rotation:rotate_commands",
}
"""Each one's function or group, in this package."""


class LazyGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        # The names are enough for Typer to list the commands, and to suggest one after a slip.
        options["commands"] = dict.fromkeys(COMMANDS)
        super().__init__(**options)

    def get_command(self, ctx: object, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        found, holder = resolve_name(f"{__package__}.{COMMANDS[cmd_name]}"), typer.Typer()
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=cmd_name)
        else:
            holder.command(cmd_name)(found)
        return typer.main.get_group(holder).commands[cmd_name]


# Typer's tracebacks would show local variables, which hold secrets.
app = typer.Typer(cls=LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"retentive {version('retentive')}")
        raise typer.Exit


@app.callback()
def retentive(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """A self-hosted memory service for AI agents."""


def main() -> None:
    # What the imports make lives to the end, so it is not worth searching for garbage, at the start or on exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="retentive")
    except RetentiveError as error:
        # A server's refusal may quote what it was sent.
        sys.exit("\n".join(map(printable, f"retentive: {error.detail}".expandtabs().split("\n"))))
    except (PermissionError, FileExistsError, FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        sys.exit(f"retentive: {error.filename} cannot be used: {error.strerror}.")
