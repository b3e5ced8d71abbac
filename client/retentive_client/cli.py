"""The `retentive-mcp` command."""

import atexit
import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from retentive_client.editors.install import Url, install
from retentive_client.errors import ApiError, RetentiveError, Unreachable
from retentive_client.indexing.indexer import DEFAULT_MAX_FILES, Indexer, Report
from retentive_client.recall import decisions
from retentive_client.remote_tools import RemoteTools
from retentive_client.state import saved_client
from retentive_client.workspace import Workspace

RECALL_TIMEOUT_S = 2

Folder = Annotated[Path, typer.Option(help="A folder in the repository.")]

# Typer's tracebacks would show local variables, which hold the key.
app = typer.Typer(
    help="Lasting memory and bug localisation for coding agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(install)


@app.command()
def serve(url: Url = None, path: Folder = Path()) -> None:
    """Speak MCP on standard input and output. An editor runs this."""
    # The SDK is slow to import, and the hook runs at the start of every session.
    import anyio

    from retentive_client.stdio.server import StdioServer

    anyio.run(StdioServer(url, path.expanduser().absolute()).run)


@app.command()
def recall(url: Url = None, path: Folder = Path()) -> None:
    """Print the repository's decisions, or nothing if the server is down."""
    try:
        with suppress(Unreachable), saved_client(url, timeout_s=RECALL_TIMEOUT_S, patience_s=0) as client:
            text = decisions(RemoteTools(client.transport), Workspace.around(path).scope)
            sys.stdout.buffer.write(text.encode(errors="replace"))
    except ApiError as error:
        # Busy, still starting, or down behind a proxy.
        if error.status < 500 and error.status != 429:
            raise


@app.command()
def index(
    path: Annotated[Path | None, typer.Argument(help="By default, the whole work tree that you are in.")] = None,
    url: Url = None,
    max_files: Annotated[int, typer.Option(min=1)] = DEFAULT_MAX_FILES,
    force: Annotated[bool, typer.Option("--force", help="Send unchanged files too.")] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Erase the folder's index instead.")] = False,
) -> None:
    """Bring a folder's code index up to date."""
    workspace = Workspace.at(path.expanduser()) if path else Workspace.around(Path.cwd())
    with saved_client(url) as client:
        indexer = Indexer(client, workspace, RemoteTools(client.transport).user_of(workspace.scope))
        if delete:
            client.delete_code_index(indexer.repo, user_id=indexer.user_id)
            print(f"Erased the index {indexer.repo}.")
            return
        indexer.max_files, report = max_files, Report()
        for report in indexer.refresh(force):
            print(report.progress(), file=sys.stderr)
    print(f"user_id: {indexer.user_id}\nrepo: {indexer.repo}")
    print(f"files: {report.files:,} ({report.sent:,} sent, {report.removed:,} removed)")
    for reason, count in report.skipped.items():
        print(f"skipped, {reason}: {count:,}")


def main() -> None:
    # What the imports make lives to the end, so it is not worth searching for garbage, at the start or on exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="retentive-mcp")
    except (RetentiveError, OSError) as error:
        sys.exit(str(error))
