import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

import retentive_client
from tests.agents.support import Agent

COMMAND = [sys.executable, "-P", "-m", "retentive_client"]


def environment(**more: str) -> dict[str, str]:
    source = Path(retentive_client.__file__).parents[1]
    return {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "PYTHONPATH": str(source), **more}


def git(folder: Path, *arguments: object) -> str:
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def write(folder: Path, files: dict[str, str | bytes]) -> Path:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def repository(folder: Path, files: dict[str, str | bytes], remote: str | None = None) -> Path:
    git(write(folder, files), "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


@contextmanager
def dead_address() -> Iterator[tuple[str, socket.socket]]:
    """Bound, so that no other test takes it, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}", held


@asynccontextmanager
async def over_stdio(folder: Path, url: str, key: str, **options: object) -> AsyncIterator[Agent]:
    variables = environment(BLINK_API_URL=url, BLINK_API_KEY=key)
    process = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=variables, cwd=folder)
    async with Client(process, **options) as client:
        yield Agent(client)


async def run(command: list[str] | str, folder: Path, **variables: str) -> subprocess.CompletedProcess[str]:
    """Off the event loop, on which the server runs."""
    options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL, "shell": isinstance(command, str)}
    return await asyncio.to_thread(subprocess.run, command, cwd=folder, env=environment(**variables), **options)
