"""Asks every replica for its report, and writes them as one page for Prometheus.

Nothing is kept between scrapes. So whichever replica is scraped, no counter goes back, and a dead replica's series end.
"""

from collections.abc import Awaitable, Callable, Iterable
from itertools import accumulate
from typing import NamedTuple, get_args

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from serve_app.kit.origin import BOUNDS_S
from serve_app.kit.pacing import paced
from serve_app.monitoring.metrics import Histogram, Metric, Report, Role, new_report
from serve_app.monitoring.tallies import Tallies

_BOUNDS = [*map(floatToGoString, BOUNDS_S), "+Inf"]
Series = tuple[tuple[str, ...], float | Histogram]


class Peers(NamedTuple):
    """An ingress replica's own name, and how it gets a report from each replica that answers, of any role."""

    replica: str
    gather: Callable[[], Awaitable[list[Report]]]


class Scraper:
    def __init__(self, tallies: Tallies, peers: Peers) -> None:
        self._tallies = tallies
        self._peers = peers

    def own_report(self) -> Report:
        report = new_report("ingress", self._peers.replica)
        self._tallies.add_to(report)
        return report

    async def scrape(self) -> bytes:
        others = [report for report in await self._peers.gather() if report.replica != self._peers.replica]
        reports = [*others, own := self.own_report()]
        for role in get_args(Role):
            own.add(Metric.REPLICAS, sum(report.role == role for report in reports), role)
        return await _page_of(reports)


async def _page_of(reports: list[Report]) -> bytes:
    """A series at a time, since the whole would hold up queries for as long as it takes."""
    parts = []
    for metric in Metric:
        # Each Metadata replica reports the cluster's own series, and one of them is kept.
        series = {labels: value for report in reports for labels, value in report.values.get(metric.name, {}).items()}
        parts.append(heading := prometheus_client.generate_latest(_Family(metric, [])))
        async for one in paced(series.items()):
            parts.append(prometheus_client.generate_latest(_Family(metric, [one])).removeprefix(heading))
    return b"".join(parts)


class _Family(Collector):
    def __init__(self, metric: Metric, series: list[Series]) -> None:
        self._metric = metric
        self._series = series

    def collect(self) -> Iterable[prometheus_client.Metric]:
        metric = self._metric
        kind = {"counter": CounterMetricFamily, "gauge": GaugeMetricFamily, "histogram": HistogramMetricFamily}
        family = kind[metric.kind](f"retentive_{metric.name.lower()}", metric.help, labels=metric.labels)
        for labels, value in self._series:
            if isinstance(value, Histogram):
                family.add_metric(labels, list(zip(_BOUNDS, accumulate(value.counts), strict=True)), value.total_s)
            else:
                family.add_metric(labels, value)
        return [family]
