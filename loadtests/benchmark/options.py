import argparse
from pathlib import Path

from loadtests.benchmark.operations import READS, WRITES
from loadtests.benchmark.systems import PEERS
from loadtests.benchmark.worker import CHECKOUT

STEPS = [*READS, "recall", "throughput", *WRITES]
LEAST_SIZE = 100


def parse_options(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m loadtests.benchmark", description=description)
    add = parser.add_argument
    add("locomo", type=Path, nargs="?", help="LoCoMo's JSON file. Without it, the stored results are only reported")
    add("--sizes", type=int, nargs="+", default=[100, 10_000], help="memories in the bank (default: 100 10000)")
    add("--only", nargs="+", choices=STEPS, default=STEPS, metavar="STEP", help=", ".join(STEPS))
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="(default: all that are installed)")
    add("--rounds", type=int, default=3, help="turns for each system, of up to 20 calls (default: 3)")
    add("--batch", type=int, default=200, help="rows in a batch or an import (default: 200)")
    add("--questions", type=int, default=100, help="for recall (default: 100)")
    add("--clients", type=int, default=64, help="for throughput (default: 64)")
    add("--seconds", type=float, default=3, help="for throughput (default: 3)")
    add("--output", type=Path, default=CHECKOUT / "docs/benchmarks", help="the folder of results.json and the plots")
    add("--keep", type=Path, help="a folder in which the banks and the peers' built indexes stay, for later runs")
    options = parser.parse_args()
    if min(options.sizes) < LEAST_SIZE:
        parser.error(f"a size must be at least {LEAST_SIZE}")
    if min(options.rounds, options.batch, options.questions, options.clients, options.seconds) <= 0:
        parser.error("--rounds, --batch, --questions, --clients and --seconds must be positive")
    if options.locomo and not options.locomo.is_file():
        parser.error(f"there is no file {options.locomo}")
    if not options.locomo and not (options.output / "results.json").exists():
        parser.error(f"{options.output} has no results yet: give LoCoMo's file")
    return options
