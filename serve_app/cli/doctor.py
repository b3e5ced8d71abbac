"""`retentive doctor`."""

import typer

from serve_app.cli.options import DataDir, printable, settings_for

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


def doctor(data_dir: DataDir = None) -> None:
    """Check the settings, the store and the running shards. Changes nothing, and exits with 1 if a check fails."""
    from serve_app.doctor.examination import examine

    has_failed = False
    for verdict, check, text in examine(lambda: settings_for(data_dir)):
        typer.echo(f"{typer.style(verdict.ljust(4), _COLOURS[verdict])}  {check:<11}  {printable(text)}")
        has_failed |= verdict == "FAIL"
    raise typer.Exit(int(has_failed))
