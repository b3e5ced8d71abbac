"""How the commands that talk to a running server find it, and their key."""

from typing import Annotated

import typer

from serve_app.errors import SetupError
from serve_app.transfer.remote import PATIENCE_S, Remote

LOCAL_URL = "http://127.0.0.1:8420"

Url = Annotated[str, typer.Option(envvar="RETENTIVE_URL", help="The Retentive server.")]
Key = Annotated[str | None, typer.Option(envvar="RETENTIVE_API_KEY", help="One of its keys.", show_default=False)]


def server_at(url: str, key: str | None, patience_s: float = PATIENCE_S) -> Remote:
    if not key:
        raise SetupError("Set RETENTIVE_API_KEY. On the server's machine, `retentive server token` prints a key.")
    return Remote(url, key, patience_s)
