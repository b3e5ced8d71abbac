"""`retentive backup`, `restore`, `erasure-log` and `scrub`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serve_app.cli.options import DataDir, settings_for, store_for
from serve_app.errors import SetupError
from serve_app.kit.times import as_datetime

if TYPE_CHECKING:
    from serve_app.settings import Settings


def backup(
    file: Annotated[Path, typer.Argument(help="An earlier backup there is replaced once this one is whole.")],
    data_dir: DataDir = None,
) -> None:
    """Write one snapshot of the store to a file, whether or not the server runs. The root key is left out."""
    from serve_app.backup.dump import back_up

    path = file.expanduser().resolve()
    manifest = back_up(settings_for(data_dir), path)
    typer.echo(f"Wrote {path}: {path.stat().st_size:,} bytes, as of {_time(manifest.taken_us)}.")
    typer.echo("A restore also needs the root key and the latest erasure log. Keep the key elsewhere.", err=True)


def restore(
    file: Annotated[Path, typer.Argument(help="Written by `retentive backup`.")],
    erasure_log: Annotated[
        Path | None, typer.Option(help="The store's latest.", show_default="where the server keeps it")
    ] = None,
    allow_missing_erasures: Annotated[
        bool,
        typer.Option("--allow-missing-erasures", help="Go on without a whole log. Erased data may come back."),
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Fill an empty store from a backup, and erase again what has been erased since. All or nothing."""
    from serve_app.backup.restore import restore as restore_store
    from serve_app.erasures.log_file import LogFile, log_path_of

    settings = settings_for(data_dir)
    usual = log_path_of(settings)
    log_path = erasure_log.expanduser() if erasure_log else usual if usual and usual.exists() else None
    log = LogFile(log_path) if log_path else None
    done = restore_store(settings, file.expanduser(), log, allow_missing=allow_missing_erasures)
    typer.echo(f"Restored {done.memories:,} memories, as of {_time(done.taken_us)}.")
    if log is None:
        typer.echo("With no erasure log, all that was erased since then is back.")
    elif done.last_erasure_us is None:
        typer.echo("The erasure log is empty.")
    else:
        typer.echo(f"Reapplied {done.reapplied:,} later erasures. The log's last is of {_time(done.last_erasure_us)}.")
    if done.foreign_tables:
        typer.echo(f"Passed over tables that are not Retentive's: {', '.join(done.foreign_tables)}.")
    if done.reapplied:
        # They were written to this Postgres's files before they were erased again.
        _scrub(settings, online=False)


def write_erasure_log(
    file: Annotated[Path, typer.Argument(help="If it holds this store's log already, that is added to.")],
    data_dir: DataDir = None,
) -> None:
    """Write out the log of erasures, which `restore` needs. It holds ids and hashes only."""
    from serve_app.erasures.log_file import LogFile, store_id_of
    from serve_app.erasures.mirror import write_out
    from serve_app.storage.catalog import explained

    log = LogFile(file.expanduser().resolve())
    with store_for(settings_for(data_dir)) as store, explained("The erasure log could not be written"):
        if log.is_begun() and log.heading().store != store_id_of(store.vault):
            raise SetupError(f"{log.path} is another store's erasure log. Name another file.")
        write_out(store, log.path, thorough=True)
    typer.echo(f"Wrote {log.path}: {sum(1 for _ in log.entries()):,} erasures.")


def scrub(
    online: Annotated[
        bool, typer.Option("--online", help="Hold no table for over half a second, and so only vacuum large ones.")
    ] = False,
    data_dir: DataDir = None,
) -> None:
    """Clear what erased rows left in Postgres's files. Requests that need a table wait while it is rewritten."""
    if not _scrub(settings_for(data_dir), online):
        raise typer.Exit(1)


def _scrub(settings: "Settings", online: bool) -> bool:
    """Whether it did all that it may."""
    from serve_app.scrub.service import scrub_now
    from serve_app.storage.catalog import explained

    with store_for(settings), explained("The scrub failed"):
        report = asyncio.run(scrub_now(settings, online=online))
    cleared = "" if report.shortfalls() else ", and cleared the write-ahead log"
    typer.echo(f"Scrubbed {len(report.rewritten)} tables{cleared}.")
    for shortfall in report.shortfalls():
        typer.echo(f"Not scrubbed. {shortfall}", err=True)
    return not report.obstacles


def _time(time_us: int) -> str:
    return f"{as_datetime(time_us):%Y-%m-%d %H:%M:%S} UTC"
