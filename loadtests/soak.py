"""Locust against a fresh `retentive up`: its capacity, a long run at 80% of that, a burst at 300%, and the recovery.

python -m loadtests.soak [--minutes 30]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loadtests.client import Client, HttpError
from loadtests.server import LocalServer, scratch_server
from loadtests.timing import percentiles

LOCUSTFILE = Path(__file__).with_name("locustfile.py")
SAMPLES = 10
PAUSE_S = 5
"""Long beside an answer's time, so that users go on arriving however slow the server is."""
SHORT_PHASE_S = 45


class Phase(NamedTuple):
    served_ms: list[float]
    refused_ms: list[float]
    errors: int
    seconds: float
    megabytes: list[int]

    def __str__(self) -> str:
        refusals = f"{len(self.refused_ms):,} refused" + (
            f" in {percentiles(self.refused_ms)}" if self.refused_ms else ""
        )
        return (
            f"{(len(self.served_ms) + len(self.refused_ms)) / self.seconds:.0f} requests/s; "
            f"{len(self.served_ms):,} served in {percentiles(self.served_ms)}; {refusals}; {self.errors} errors\n"
            f"  RAM of all processes, MB: {' '.join(map(str, self.megabytes))}"
        )


def run_phase(server: LocalServer, key: str, seconds: float, users: int, pause_s: float) -> Phase:
    report = server.folder / "locust"
    options = {"users": users, "spawn-rate": users, "run-time": int(seconds), "pause": pause_s, "json-file": report}
    command = [sys.executable, "-m", "locust", "-f", LOCUSTFILE, "-H", server.url, "--headless", "--only-summary"]
    command += [f"--{name}={value}" for name, value in options.items()]
    megabytes = []
    with (
        report.with_suffix(".log").open("w") as log,
        subprocess.Popen(command, env=os.environ | {"RETENTIVE_API_KEY": key}, stdout=log, stderr=log) as locust,
    ):
        samples = min(SAMPLES, int(seconds) // 15)
        for _ in range(samples):
            time.sleep(seconds / samples)
            megabytes.append(server.pss_bytes() // 10**6)
    if locust.returncode:
        print(report.with_suffix(".log").read_text()[-3000:])
    times: dict[bool, Counter[float]] = {True: Counter(), False: Counter()}
    entries = json.loads(report.with_suffix(".json").read_text())
    for entry in entries:
        times[entry["name"] == "refused"].update({float(ms): count for ms, count in entry["response_times"].items()})
    errors = sum(entry["num_failures"] for entry in entries)
    return Phase(list(times[False].elements()), list(times[True].elements()), errors, seconds, megabytes)


def drain_s(client: Client) -> float:
    """An ingest waits behind whatever its tenant has queued."""
    started = time.monotonic()
    for attempt in range(300):
        with suppress(HttpError):
            client.ingest(text=f"The last in line, at try {attempt}.", user_id="last")
            return time.monotonic() - started
        time.sleep(0.1)
    raise SystemExit("The server did not recover.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    minutes = parser.parse_args().minutes
    with scratch_server() as server:
        server.start()
        key, phases = server.new_key("soak"), {}

        def run(name: str, seconds: float, users: int, pause_s: float) -> Phase:
            phases[name] = run_phase(server, key, seconds, users, pause_s)
            print(f"{name}: {phases[name]}", flush=True)
            return phases[name]

        capacity = len(run("32 users with no pause", SHORT_PHASE_S, 32, 0).served_ms) / SHORT_PHASE_S
        users_at_capacity = capacity * PAUSE_S
        run("80%", 60 * minutes, round(0.8 * users_at_capacity), PAUSE_S)
        run("300%", SHORT_PHASE_S, round(3 * users_at_capacity), PAUSE_S)
        print(f"The backlog took {drain_s(Client(server.url, key)):.1f} s more.")
        run("80% again", SHORT_PHASE_S, round(0.8 * users_at_capacity), PAUSE_S)
    if any(phase.errors or bool(phase.refused_ms) != (name == "300%") for name, phase in phases.items()):
        raise SystemExit("There were errors, refusals within capacity, or none beyond it.")


if __name__ == "__main__":
    main()
