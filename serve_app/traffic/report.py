"""A tenant's traffic as it is plotted: totals and percentiles, step by step."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct

from serve_app.desk.transaction import Transaction
from serve_app.kit.times import as_datetime
from serve_app.traffic.counts import Counts
from serve_app.traffic.kinds import KINDS
from serve_app.traffic.repository import Span, read_traffic


class Figures(Struct):
    requests: int
    refused: int
    failed: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None


class TrafficStep(Struct):
    start: datetime
    kinds: dict[str, Figures]


class Traffic(Struct):
    step_s: int
    totals: dict[str, Figures]
    steps: list[TrafficStep]


def report_traffic(transaction: Transaction, span: Span, now_us: int) -> Traffic:
    starts = [span.start_us(now_us, step) for step in range(1 - span.steps, 1)]
    stored = read_traffic(transaction, span, starts[0])
    totals: defaultdict[str, Counts] = defaultdict(Counts)
    for (_, kind), counts in stored.items():
        totals[kind].add(counts)
    steps = [
        TrafficStep(
            as_datetime(start), {kind: _figures(stored[start, kind]) for kind in KINDS if (start, kind) in stored}
        )
        for start in starts
    ]
    return Traffic(span.step_s, {kind: _figures(totals[kind]) for kind in KINDS}, steps)


def _figures(counts: Counts) -> Figures:
    return Figures(counts.requests, counts.refused, counts.failed, *map(counts.percentile_ms, (0.5, 0.95, 0.99)))
