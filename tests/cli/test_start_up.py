"""A command's time is nearly all imports, so these watch what each one loads."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from serve_app.cli.main import COMMANDS, app
from tests.client.support import dead_address

HEAVY = {"asyncio", "cryptography", "fastapi", "httpx", "mcp", "numpy", "psycopg", "pydantic_settings", "ray"}
TELL_MODULES = "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules)); runpy.run_module({!r})"


@pytest.mark.parametrize(
    ("package", "command", "also_unused"),
    [
        ("serve_app", "search tea", {"rich", "dateutil", "ijson", "serve_app.cli.keys"}),
        ("serve_app", "export -", {"serve_app.cli.keys"}),
        ("retentive_client", "recall", {"rich", "serve_app"}),
    ],
)
def test_a_command_loads_only_what_it_uses(package: str, command: str, also_unused: set[str], tmp_path: Path) -> None:
    program = [sys.executable, "-c", TELL_MODULES.format(package), *command.split()]
    environment = os.environ | {"RETENTIVE_API_KEY": "key", "BLINK_API_KEY": "key", "HOME": str(tmp_path)}
    with dead_address() as (url, _):
        done = subprocess.run([*program, "--url", url], env=environment, capture_output=True)
    loaded = set(done.stdout.decode().split())

    assert "httpcore2" in loaded, "it must get as far as its request"
    assert loaded & (HEAVY | also_unused) == set()


def test_the_help_lists_every_command_and_a_slip_is_corrected() -> None:
    listed = CliRunner().invoke(app, ["--help"]).output

    assert all(f" {name} " in listed for name in COMMANDS)
    assert "Did you mean 'search'?" in CliRunner().invoke(app, ["serch"]).output


def test_the_version_is_shown() -> None:
    assert CliRunner().invoke(app, ["--version"]).output == f"retentive {version('retentive')}\n"
