"""Changes a cluster of three nodes under checked load. It needs root; see docs/architecture.md.

python -m loadtests.scaling [--only STEP ...]
"""

import argparse
import time

from loadtests.checking.load import TENANTS, Load
from loadtests.checking.report import COUNTS, conclude, print_table
from loadtests.rig.changes import STEPS, Changes
from loadtests.rig.site import sandboxed_site

PROGRESS = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=STEPS, default=list(STEPS), metavar="STEP", help="\n".join(STEPS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with sandboxed_site() as site:
        keys, cluster = site.new_keys(*TENANTS), site.add_cluster("a", nodes=3)
        # Serve stops the proxy of a worker that has no replica left, and the head's never.
        load = Load(keys, cluster.urls[:1], options.seed)
        changes, rows = Changes(site, cluster, load), [["step", "s", *COUNTS]]
        with load.running():
            for name in options.only:
                step, before, started_at = STEPS[name], load.tally.counts(), time.monotonic()
                seen = step.run(changes)
                load.await_progress(PROGRESS)
                load.hurry.clear()
                counts = load.tally.counts() - before
                rows.append([name, f"{time.monotonic() - started_at:.0f}", *(counts[column] for column in COUNTS)])
                failed = counts["refused"] + counts["broken"] + counts["unrouted"]
                print(f"{name}: {seen}; {failed} requests failed", flush=True)
                if step.seamless and failed:
                    load.journal.report("failed requests", f"{failed} in {name}, such as {load.tally.last_failure}")
        load.audit()
        site.cool_banks()
        load.audit()
        print_table(rows)
        conclude(load.journal.findings)


if __name__ == "__main__":
    main()
