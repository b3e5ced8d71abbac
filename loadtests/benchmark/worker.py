"""Runs a system in a process and environment of its own. Calls are timed there, so the pipe is not counted."""

import os
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from loadtests.timing import Timings

CHECKOUT = Path(__file__).parents[2]
_QUIET = {"MEM0_TELEMETRY": "false", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}


class Timed(NamedTuple):
    ms: float
    answer: dict[str, Any]


class InProcess:
    def __init__(self, system: object) -> None:
        self._system = system
        self.methods = set(dir(system))

    def call(self, method: str, *arguments: object) -> Timed:
        timings = Timings()
        answer = timings.time(lambda: getattr(self._system, method)(*arguments) or {})
        return Timed(timings.client_ms[0], answer)


class Worker:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self.methods: set[str] = self._receive()

    def call(self, method: str, *arguments: object) -> Timed:
        pickle.dump((method, arguments), self._process.stdin)
        self._process.stdin.flush()
        return Timed(*self._receive())

    def _receive(self) -> Any:
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            raise RuntimeError(f"{self._process.args[3]} failed; its error is above.") from None


@contextmanager
def worker(environment: Path, system: str, folder: Path, *arguments: str) -> Iterator[Worker]:
    """`system` is `module:Class`, which is made with `folder` and `arguments`."""
    folder.mkdir()
    command = [environment / "bin/python", "-m", __name__, system, folder, *arguments]
    variables = os.environ | _QUIET | {"MEM0_DIR": str(folder)}
    with subprocess.Popen(command, cwd=CHECKOUT, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        yield Worker(child)


def _serve(name: str, folder: str, *arguments: str) -> None:
    # Whatever a library prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with closing(pkgutil.resolve_name(name)(Path(folder), *arguments)) as system:
        host = InProcess(system)
        answer: object = host.methods
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            if not sys.stdin.buffer.peek(1):
                return
            method, given = pickle.load(sys.stdin.buffer)
            answer = tuple(host.call(method, *given))


if __name__ == "__main__":
    _serve(*sys.argv[1:])
