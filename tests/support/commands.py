"""The operator's commands, run in this process on a test's own store."""

import asyncio

from typer.testing import CliRunner, Result

from serve_app.cli.main import app
from serve_app.settings import Settings


async def run(settings: Settings, *arguments: str, typed: str | None = None, **variables: str | None) -> Result:
    """In a thread, so that the cluster goes on serving. A refusal is the result's `exception`."""
    environment = {
        "RETENTIVE_DATABASE_URL": settings.database_url.get_secret_value(),
        "RETENTIVE_ROOT_KEY": settings.root_key.get_secret_value(),
        "RETENTIVE_DATA_DIR": str(settings.data_dir),
        "RETENTIVE_DEVICE": "cpu",
    }
    return await asyncio.to_thread(CliRunner().invoke, app, arguments, input=typed, env=environment | variables)
