import json
from pathlib import Path
from typing import Annotated

import typer

from serve_app.settings import Settings, load_settings

DataDir = Annotated[
    Path | None,
    typer.Option(help="Holds the root key and the embedded Postgres.", show_default="~/.local/share/retentive"),
]


def settings_for(data_dir: Path | None) -> Settings:
    settings = load_settings()
    return settings.model_copy(update={"data_dir": data_dir.expanduser().resolve()}) if data_dir else settings


def printable(text: str) -> str:
    """Control characters in a name must not reach the terminal."""
    return text if text.isprintable() else json.dumps(text)
