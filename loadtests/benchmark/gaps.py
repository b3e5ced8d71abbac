"""Where Retentive stands against its targets, worst first."""

from itertools import pairwise
from typing import NamedTuple

from loadtests.benchmark.results import INTERFACES, NATIVE, OUR_ENCODER, Race, Results


class Lead(NamedTuple):
    peer: str
    times_as_fast: float


class Gap(NamedTuple):
    race: Race
    over_any: Lead
    over_usual: Lead
    """Among the peers as their users run them."""


class Growth(NamedTuple):
    interface: str
    smaller: Race
    larger: Race

    @property
    def factor(self) -> float:
        return self.larger.p50(self.interface) / self.smaller.p50(self.interface)

    @property
    def job_factor(self) -> float:
        return self.larger.size / self.smaller.size if self.larger.touches_all else 1


def gaps(results: Results) -> list[Gap]:
    found = []
    for race in results.races:
        peers = [name for name in race.timings if name not in INTERFACES]
        if peers:
            usual = [name for name in peers if not name.endswith(OUR_ENCODER)]
            found.append(Gap(race, _lead(race, peers), _lead(race, usual)))
    return sorted(found, key=lambda gap: gap.over_any.times_as_fast)


def growths(results: Results) -> list[Growth]:
    """For each operation and step in size, the interface that grew most."""
    steps = [
        [Growth(name, smaller, larger) for name in INTERFACES if name in smaller.timings and name in larger.timings]
        for races in results.by_operation().values()
        for smaller, larger in pairwise(races)
    ]
    worst = [max(step, key=lambda growth: growth.factor) for step in steps]
    return sorted(worst, key=lambda growth: -growth.factor / growth.job_factor)


def _lead(race: Race, peers: list[str]) -> Lead:
    fastest = min(peers, key=race.p50)
    return Lead(fastest, race.p50(fastest) / race.p50(NATIVE))
