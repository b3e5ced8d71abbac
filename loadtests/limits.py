"""Tries docs/reference/limits.md's limits, at their values and past them, on a `retentive up` under a memory cap."""

import argparse
import multiprocessing
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from loadtests.limit_bodies import ASK, QUERY, compact
from loadtests.limit_crowds import Crowds, Tenant
from loadtests.limit_sizes import Size, sizes
from loadtests.memory_cap import MemoryCap, memory_cap
from loadtests.server import RETENTIVE, LocalServer
from serve_app.settings import GIB, MIB, Settings
from tests.support.providers import providers_in_a_thread

WATCH_INTERVAL_S = 0.05
FEWER_BLOCKS = 1000
"""They are rows in Postgres, and the default number takes minutes to make."""


class Watch:
    """Keeps the greatest of a measure, taken again and again in a process that the trials cannot hold up."""

    def __init__(self, measure: Callable[[], float]) -> None:
        forking = multiprocessing.get_context("fork")
        self._most, self._measure = forking.RawValue("d"), measure
        self._process = forking.Process(target=self._run, daemon=True)
        self._process.start()

    def take(self) -> float:
        assert self._process.is_alive(), "A measure failed."
        latest, most, self._most.value = self._measure(), self._most.value, 0
        return max(most, latest)

    def stop(self) -> None:
        self._process.terminate()
        self._process.join()

    def _run(self) -> None:
        while True:
            self._most.value = max(self._measure(), self._most.value)
            time.sleep(WATCH_INTERVAL_S)


def query_s(tenant: Tenant) -> float:
    started = time.monotonic()
    tenant.send(QUERY, ASK).require(200)
    return time.monotonic() - started


def try_size(tenant: Tenant, size: Size) -> str:
    at, past = compact(size.body(size.limit)), compact(size.body(size.limit + 1))
    tenant.send(size.route, at).require(200)
    started = time.monotonic()
    refusal = tenant.send(size.route, past)
    refusal._replace(text=refusal.text.replace(",", "")).require(size.status, size.cause or str(size.limit))
    return f"refused in {time.monotonic() - started:.2f} s"


def run(trials: dict[str, Callable[[], str | None]], bystander: Tenant, cap: MemoryCap) -> bool:
    print(f"At rest: {cap.held_bytes() / MIB:,.0f} MiB\n{'':56}{'s':>6}{'MiB':>7}  other tenant's slowest query, s")
    memory, wait = Watch(cap.held_bytes), Watch(partial(query_s, bystander))
    peak, failures = 0.0, 0
    try:
        for name, trial in trials.items():
            started = time.monotonic()
            try:
                note = trial() or ""
            except (AssertionError, OSError) as error:
                note, failures = f"FAILED: {error!r}", failures + 1
            took_s, held = time.monotonic() - started, memory.take()
            peak = max(peak, held)
            print(f"{name:56}{took_s:6.1f}{held / MIB:7,.0f}{wait.take():7.2f}  {note}", flush=True)
    finally:
        memory.stop()
        wait.stop()
        print(f"Peak: {peak / MIB:,.0f} MiB. Processes killed: {cap.kills()}. Trials failed: {failures}.")
    return not (failures or cap.kills())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap-gib", type=float, default=8)
    parser.add_argument("--only", nargs="+", default=[""], help="Patterns for the trials to run, in that order.")
    arguments, limits = parser.parse_args(), Settings(max_tenant_blocks=FEWER_BLOCKS)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with (
        memory_cap(int(arguments.cap_gib * GIB)) as cap,
        providers_in_a_thread() as providers,
        tempfile.TemporaryDirectory(prefix="limits-") as folder,
    ):
        server = LocalServer(
            Path(folder),
            (*cap.prefix, *RETENTIVE),
            RETENTIVE_MAX_TENANT_BLOCKS=str(limits.max_tenant_blocks),
            RETENTIVE_WEBHOOK_ALLOWED_NETWORKS="127.0.0.1",
            AWS_EC2_METADATA_DISABLED="true",
            **providers.variables,
        )
        try:
            server.start()
            tenant, crowds = Tenant(server, "large"), Crowds(server, limits, providers)
            trials = {size.name: partial(try_size, tenant, size) for size in sizes(limits, providers.url)}
            trials |= {name: getattr(crowds, name) for name in vars(Crowds) if not name.startswith("_")}
            chosen = {name: trials[name] for only in arguments.only for name in trials if re.search(only, name)}
            passed = run(chosen, Tenant(server, "bystander"), cap)
        finally:
            server.remove()
    sys.exit(not passed)


if __name__ == "__main__":
    main()
