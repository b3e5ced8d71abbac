"""Times each operation through each interface, beside the peers, on a fresh `retentive up` with default settings."""

import os
import signal
import sys
import time
import traceback
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from loadtests.benchmark.corpus import Corpus
from loadtests.benchmark.operations import READS, WRITES
from loadtests.benchmark.options import STEPS, parse_options
from loadtests.benchmark.plots import draw
from loadtests.benchmark.quality import recall
from loadtests.benchmark.results import Race, Results, Timing, step_name
from loadtests.benchmark.rows import Narrowing
from loadtests.benchmark.systems import Systems
from loadtests.benchmark.tables import report
from loadtests.benchmark.trial import TENANT, Trial
from loadtests.throughput import measure_throughput
from serve_app.encoding.model import pick_device
from serve_app.settings import load_settings


def measure(options: Namespace, results: Results, file: Path) -> None:
    started, corpus = time.monotonic(), Corpus(options.locomo)
    with ExitStack() as stack:
        systems = Systems(stack, options.peers)
        # So that a cold bank's time is not that of the server's first request.
        systems.use(TENANT, "warm-up")
        systems.native.call("batch", corpus.fresh(options.batch))
        systems.native.call("query", corpus.text(), Narrowing())
        for size in sorted(set(options.sizes)):
            trial = Trial(systems, corpus, size, options)
            results.runs[size] = _described(options, systems)
            for step in filter(options.only.__contains__, STEPS):
                print(f"{time.monotonic() - started:5.0f} s  {step_name(step, size)}", file=sys.stderr)
                results.forget(step, size)
                try:
                    _take_step(step, trial, options, results)
                except Exception as error:
                    # The other steps go on, since a large bank takes long to build again.
                    traceback.print_exc()
                    results.failures[step_name(step, size)] = repr(error)[:200]
                results.write(file)


def _take_step(step: str, trial: Trial, options: Namespace, results: Results) -> None:
    if step == "recall":
        results.recalls += recall(trial, options.questions)
    elif step == "throughput":
        users, key = [trial.use_warm_bank()], trial.systems.key(TENANT)
        rate = measure_throughput(trial.systems.server.port, key, users, options.clients, options.seconds)
        results.throughputs[trial.size] = f"{options.clients} clients: {rate}"
    else:
        operation = (READS | WRITES)[step]
        timings = {name: Timing.of(each) for name, each in operation.run(trial).items()}
        results.races.append(Race(step, trial.size, timings, operation.touches_all))


def _described(options: Namespace, systems: Systems) -> str:
    machine = f"{os.cpu_count()} cores, encoding on {pick_device(load_settings())}"
    not_run = "".join(f" Not run: {name} ({reason})." for name, reason in systems.not_run.items())
    return f"{machine}; {options.rounds} rounds, batches of {options.batch:,}.{not_run}"


def main() -> None:
    # As after Ctrl-C, the servers are then stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = parse_options(__doc__)
    results = Results.read(file := options.output / "results.json")
    if options.locomo:
        measure(options, results, file)
    draw(results, options.output)
    print(report(results))
    sys.exit(1 if results.failures else 0)


if __name__ == "__main__":
    main()
