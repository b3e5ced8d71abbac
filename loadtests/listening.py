"""Runs a server that is not Retentive, on a loopback port."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil


@contextmanager
def listening(command: list[str], port: int, **environment: str) -> Iterator[None]:
    process = psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.2)
        yield
    finally:
        for each in [*process.children(recursive=True), process]:
            each.kill()
