"""Finds and ends the processes of one server, and no others."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from serve_app.cli.ray_environment import MARKER


def processes_of(run_dir: Path) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(MARKER) == str(run_dir):
                found.append(process)
    return found


def end_processes_of(run_dir: Path) -> None:
    """They hold only caches, so they can be killed outright."""
    while processes := processes_of(run_dir):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.05)
