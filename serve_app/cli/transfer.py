"""`retentive import` and `export`. They talk to a running server, with one of its keys."""

import sys
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from serve_app.cli.connection import LOCAL_URL, Key, Url, server_at
from serve_app.cli.options import json_object, printable
from serve_app.errors import InvalidRequest, SetupError
from serve_app.kit.files import replacing
from serve_app.transfer.dates import DateOrder, iso_time
from serve_app.transfer.exporter import write_export
from serve_app.transfer.files import LINES_SUFFIXES, file_rows
from serve_app.transfer.importer import Importer
from serve_app.transfer.mem0_account import Mem0Account
from serve_app.transfer.remote import Remote
from serve_app.transfer.sources import SourceRow
from serve_app.transfer.tidying import Tidier

CLOCK_MARGIN = timedelta(minutes=5)

Text = str | None


def import_memories(
    file: Annotated[Path | None, typer.Argument(help="An export, Mem0's JSON, JSON Lines or CSV.")] = None,
    from_mem0: Annotated[bool, typer.Option("--from-mem0", help="Read a Mem0 project, and no file.")] = False,
    mem0_key: Annotated[Text, typer.Option(envvar="MEM0_API_KEY", show_default=False)] = None,
    mem0_url: Annotated[str, typer.Option(envvar="MEM0_BASE_URL")] = "https://api.mem0.ai",
    since: Annotated[Text, typer.Option(help="With --from-mem0: only what was added or updated since.")] = None,
    user: Annotated[Text, typer.Option(help="The user_id for rows that have no entity id.")] = None,
    org: Annotated[Text, typer.Option(help="Put every memory in this org.")] = None,
    project: Annotated[Text, typer.Option(help="Put every memory in this project.")] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(case_sensitive=False, help="For dates such as 01/02/2026.")
    ] = None,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Import memories with their ids, scopes, metadata and times. Running it again stores nothing twice."""
    if from_mem0 == (file is not None) or (since and not from_mem0):
        raise InvalidRequest("Give either a file, or --from-mem0 and perhaps --since.")
    tidier = Tidier(date_order, user, org, project)
    with _progress() as progress:
        importer = Importer(
            server_at(url, key), tidier, lambda place, cause: _say(progress, f"Refused {place}: {cause}")
        )
        if file:
            with file.open("rb") as source:
                _run(importer, file_rows(source, file), progress, file.stat().st_size, source.tell)
        else:
            if not mem0_key:
                raise SetupError("Set MEM0_API_KEY to a key of the Mem0 project.")
            next_since = datetime.now(UTC) - CLOCK_MARGIN
            account = Mem0Account(Remote(mem0_url, mem0_key), since and iso_time("--since", since, date_order))
            _run(importer, account.rows(), progress, account.count, importer.outcomes.total)
    if tidier.kept_as_metadata:
        typer.echo(printable(f"Kept as metadata: {', '.join(sorted(tidier.kept_as_metadata)[:50])}."))
    is_whole = _compare_counts(importer, None if file else account.count)
    if not file and is_whole:
        typer.echo(f"To catch up later, add: --since {next_since:%Y-%m-%dT%H:%M:%SZ}")
    raise typer.Exit(0 if is_whole else 1)


def export_memories(
    file: Annotated[Path, typer.Argument(help="A .json or .jsonl file to write, or - for JSON Lines on stdout.")],
    user: Text = None,
    agent: Text = None,
    app: Text = None,
    run: Text = None,
    org: Text = None,
    project: Text = None,
    filters: Annotated[Text, typer.Option(help="A filter, as JSON.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Export all that the key can read, or part of it, in the clear. Expired and merged memories are included."""
    ids = {"user_id": user, "agent_id": agent, "app_id": app, "run_id": run, "org_id": org, "project_id": project}
    if "" in (org, project):
        raise InvalidRequest("--org and --project must not be blank.")
    request = ids | {"filters": json_object("--filters", filters)}
    if file.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise InvalidRequest("An export is JSON or JSON Lines: name the file .json or .jsonl.")
    if str(file) != "-" and file.exists() and not (force and file.is_file()):
        raise InvalidRequest(f"{file} exists. Choose another name, or replace a file with --force.")
    if not file.parent.is_dir():
        raise InvalidRequest(f"There is no folder {file.parent}.")
    server = server_at(url, key)

    def write(target: IO[bytes], as_lines: bool) -> int:
        with _progress() as progress:
            task = progress.add_task("Exporting", total=None)
            return write_export(
                server, request, target, as_lines, lambda done, of: progress.update(task, completed=done, total=of)
            )

    if str(file) == "-":
        count = write(sys.stdout.buffer, as_lines=True)
    else:
        with replacing(file) as target:
            count = write(target, file.suffix.lower() in LINES_SUFFIXES)
    typer.echo(f"Exported {count:,} memories.", err=str(file) == "-")


def _progress() -> Progress:
    console = Console(stderr=True, soft_wrap=True, highlight=False, markup=False, emoji=False)
    return Progress(console=console, redirect_stdout=False, disable=not console.is_terminal)


def _say(progress: Progress, line: str) -> None:
    progress.console.print(printable(line))


def _run(
    importer: Importer, rows: Iterable[SourceRow], progress: Progress, total: int, done: Callable[[], int]
) -> None:
    task = progress.add_task("Importing", total=total)
    try:
        importer.run(rows, lambda: progress.update(task, completed=done()))
    except (InvalidRequest, SetupError):
        if importer.memory_ids:
            _say(progress, f"Stopped after {len(importer.memory_ids):,} memories. It is safe to run the import again.")
        raise
    progress.update(task, completed=total)


def _compare_counts(importer: Importer, at_source: int | None) -> bool:
    outcomes, distinct = importer.outcomes, len(importer.memory_ids)
    read, missing = outcomes.total(), importer.count_missing()
    fates = ", ".join(f"{outcomes[fate]:,} {fate}" for fate in ("created", "updated", "unchanged", "refused"))
    repeats = read - outcomes["refused"] - distinct
    typer.echo(f"Read {read:,} rows: {fates}." + (f" {repeats:,} repeated an earlier row." if repeats else ""))
    expected = read - repeats if at_source is None else max(at_source, read - repeats)
    verdict = "The counts match." if distinct - missing == expected else "The counts DIFFER."
    typer.echo(f"The source has {expected:,} memories, and the server holds {distinct - missing:,} of them. {verdict}")
    return distinct - missing == expected
