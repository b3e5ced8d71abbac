"""What a replica counts for each tenant. Only so many have a name of their own, and the busiest come to be those."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable

from serve_app.kit.origin import Stage, Timings
from serve_app.monitoring.metrics import Histogram, Metric, Report

NO_TENANT, OTHER_TENANTS = "", "(other)"
REVIEW_INTERVAL_S = 60
LEAD_REQUESTS = 30
"""A tenant takes another's place with twice its requests and this many more, so that quiet ones do not take turns."""
MAX_CANDIDATES = 10_000


class Tally:
    __slots__ = ("admitted", "admitted_bytes", "kinds", "recent", "stages", "statuses")

    def __init__(self) -> None:
        self.recent = 0
        self.admitted = 0
        self.admitted_bytes = 0
        self.statuses: defaultdict[tuple[str, int], int] = defaultdict(int)
        self.kinds: defaultdict[str, Timings] = defaultdict(Timings)
        self.stages: defaultdict[Stage, Timings] = defaultdict(Timings)


class Tallies:
    def __init__(self, max_named: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.unknown, self._others = Tally(), Tally()
        self._shared = {NO_TENANT: self.unknown, OTHER_TENANTS: self._others}
        self._tallies = dict(self._shared)
        self._max_tallies = max_named + len(self._shared)
        self._candidates: Counter[str] = Counter()
        self._clock = clock
        self._reviewed_at = clock()

    def for_request(self, tenant: str) -> Tally:
        tally = self._tallies.get(tenant) or self._for_newcomer(tenant)
        tally.recent += 1
        return tally

    def add_to(self, report: Report) -> None:
        if self._clock() - self._reviewed_at >= REVIEW_INTERVAL_S:
            self._review()
        for tenant, tally in self._tallies.items():
            if report.role == "ingress":
                report.add(Metric.ADMITTED_REQUESTS, tally.admitted, tenant)
                report.add(Metric.ADMITTED_BYTES, tally.admitted_bytes, tenant)
            for (kind, status), count in tally.statuses.items():
                report.add(Metric.REQUESTS, count, tenant, kind, str(status))
            for kind, timings in tally.kinds.items():
                report.add(Metric.REQUEST_SECONDS, _histogram(timings), tenant, kind)
            for stage, timings in tally.stages.items():
                report.add(Metric.STAGE_SECONDS, _histogram(timings), tenant, stage)
                report.add(Metric.STAGE_REQUESTS, timings.under_way, tenant, stage)

    def _for_newcomer(self, tenant: str) -> Tally:
        if len(self._tallies) < self._max_tallies:
            return self._tallies.setdefault(tenant, Tally())
        if len(self._candidates) >= MAX_CANDIDATES:
            # A busy one is soon ahead again.
            self._candidates.clear()
        self._candidates[tenant] += 1
        return self._others

    def _review(self) -> None:
        """A tenant that loses its place takes its series away: added to the others', they would count twice."""
        quietest = sorted(self._tallies.keys() - self._shared.keys(), key=lambda tenant: self._tallies[tenant].recent)
        for named, (candidate, requests) in zip(quietest, self._candidates.most_common(len(quietest)), strict=False):
            if requests >= 2 * self._tallies[named].recent + LEAD_REQUESTS:
                del self._tallies[named]
                self._tallies[candidate] = Tally()
        for tally in self._tallies.values():
            tally.recent = 0
        self._candidates.clear()
        self._reviewed_at = self._clock()


def _histogram(timings: Timings) -> Histogram:
    return Histogram(timings.counts.copy(), timings.total_s)
