"""Breaks a cluster of three nodes under checked load. It needs root; see docs/architecture.md.

python -m loadtests.crash [--faults 200] [--seed 1] [--only KIND ...] [--plant KIND ...]
"""

import argparse
import random
import statistics
import time
from collections import Counter, defaultdict
from typing import NamedTuple

from loadtests.checking.load import TENANTS, Load
from loadtests.checking.plants import PLANTS, plant
from loadtests.checking.report import COUNTS, conclude, print_table
from loadtests.rig.config import small_config
from loadtests.rig.faults import KINDS, Faults
from loadtests.rig.probe import Probe
from loadtests.rig.site import Site, sandboxed_site

PROGRESS = 10
"""Writes to acknowledge, and reads to check, just before each fault."""
OUTAGES_S = (0.5, 1, 2, 3, 6)
"""The longest outlasts a lease."""


class Outcome(NamedTuple):
    recovery_s: float
    counts: Counter[str]


def inject(name: str, faults: Faults, site: Site, load: Load, probe: Probe, outage_s: float) -> Outcome:
    before, kind = load.tally.counts(), KINDS[name]
    strike = kind.prepare(faults)
    probe.aim()
    load.await_progress(PROGRESS)
    struck_at = time.monotonic()
    with strike:
        load.hurry.clear()
        if kind.outage:
            time.sleep(outage_s)
        else:
            recovery_s = probe.seconds_until_answers(struck_at)
            # So that the part that comes back has missed some writes.
            load.await_progress(PROGRESS)
            load.hurry.clear()
    mended_at = time.monotonic()
    site.postgres.keep_up()
    faults.cluster.restart_lost_nodes()
    if kind.outage:
        recovery_s = probe.seconds_until_answers(mended_at)
    return Outcome(recovery_s, load.tally.counts() - before)


def summarise(outcomes: dict[str, list[Outcome]]) -> None:
    rows: list[list[object]] = [["fault", "count", "median s", "worst s", *COUNTS]]
    for name, each in sorted(outcomes.items()):
        seconds, counts = [one.recovery_s for one in each], sum((one.counts for one in each), Counter())
        times = f"{statistics.median(seconds):.1f}", f"{max(seconds):.1f}"
        rows.append([name + "*" * KINDS[name].outage, len(each), *times, *(counts[column] for column in COUNTS)])
    print_table(rows)
    print("Seconds until all banks answered: from the fault, or (*) from its mending.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND", help="\n".join(KINDS))
    parser.add_argument("--plant", nargs="+", choices=PLANTS, default=[], help="damage for the checker to find")
    options = parser.parse_args()
    with sandboxed_site() as site:
        started_at, chance = time.monotonic(), random.Random(options.seed)
        keys, cluster = site.new_keys(*TENANTS), site.add_cluster("a", nodes=3)
        cluster.deploy(small_config(ingress=2, shards=3, metadata=2))
        load, probe = Load(keys, cluster.urls, options.seed), Probe(site, cluster.urls[0])
        faults, outcomes = Faults(site, cluster, chance), defaultdict(list)
        probe.seconds_until_answers(started_at)
        try:
            with load.running():
                for number, name in enumerate(faults.schedule(options.only, options.faults), 1):
                    done = inject(name, faults, site, load, probe, chance.choice(OUTAGES_S))
                    outcomes[name].append(done)
                    at, found = time.monotonic() - started_at, len(load.journal.findings)
                    print(f"{at:5.0f} s  {number:3}  {name:16} {done.recovery_s:5.1f} s  {found} found", flush=True)
                load.await_progress(PROGRESS)
            load.audit()
            for kind in options.plant:
                print(f"Planting {kind}, with {len(load.journal.findings)} found so far.")
                plant(kind, load, site.postgres.sql)
            site.cool_banks()
            load.audit()
        except TimeoutError as error:
            load.journal.report("stuck", str(error))
        summarise(outcomes)
        print(f"Seed {options.seed}, {len(load.journal.banks)} banks, {time.monotonic() - started_at:.0f} s.")
        conclude(load.journal.findings)


if __name__ == "__main__":
    main()
