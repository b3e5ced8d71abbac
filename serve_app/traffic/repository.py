"""Traffic as Postgres keeps it: once for each span that can be plotted, so that a plot reads only its own points."""

from collections import defaultdict
from typing import NamedTuple

import msgspec

from serve_app.desk.transaction import Transaction
from serve_app.traffic.counts import Counts

ByMinute = dict[tuple[int, int, str], Counts]
"""By tenant, Unix minute and kind of request."""


class Span(NamedTuple):
    step_s: int
    steps: int

    def start_us(self, time_us: int, steps_later: int = 0) -> int:
        step_us = self.step_s * 1_000_000
        return (time_us // step_us + steps_later) * step_us


SPANS = {"hour": Span(60, 60), "day": Span(1800, 48), "week": Span(10_800, 56)}

# In order, since replicas share these rows.
_RECORD = """
INSERT INTO traffic AS old (tenant_id, step_s, start_us, kind, refused, failed, latencies, expires_us)
SELECT tenant_id, step_s, start_us, kind, refused, failed, latencies, expires_us
FROM jsonb_populate_recordset(NULL::traffic, %(rows)s::jsonb)
WHERE tenant_id IN (SELECT id FROM tenants WHERE erasing_us IS NULL) ORDER BY 1, 2, 3, 4
ON CONFLICT (tenant_id, step_s, start_us, kind) DO UPDATE
SET refused = old.refused + excluded.refused, failed = old.failed + excluded.failed, latencies = ARRAY(
    SELECT coalesce(ours, 0) + coalesce(theirs, 0)
    FROM unnest(old.latencies, excluded.latencies) WITH ORDINALITY AS buckets(ours, theirs, place) ORDER BY place)
"""
_READ = """
SELECT start_us, kind, refused, failed, latencies FROM traffic
WHERE tenant_id = %(tenant_id)s AND step_s = %(step_s)s AND start_us >= %(first_us)s
"""
_KEY = ("tenant_id", "step_s", "start_us", "kind", "expires_us")


def record_traffic(transaction: Transaction, counted: ByMinute) -> None:
    """Of all of a replica's tenants at once, so that many tenants cost one call."""
    steps: defaultdict[tuple[object, ...], Counts] = defaultdict(Counts)
    for (tenant_id, minute, kind), counts in counted.items():
        time_us = minute * 60_000_000
        for span in SPANS.values():
            steps[tenant_id, span.step_s, span.start_us(time_us), kind, span.start_us(time_us, span.steps)].add(counts)
    rows = [dict(zip(_KEY, key, strict=True)) | msgspec.structs.asdict(counts) for key, counts in steps.items()]
    transaction.sql(_RECORD, rows=msgspec.json.encode(rows).decode())


def read_traffic(transaction: Transaction, span: Span, first_us: int) -> dict[tuple[int, str], Counts]:
    """By the start of each step, and kind of request."""
    rows = transaction.sql(_READ, step_s=span.step_s, first_us=first_us)
    return {(start_us, kind): Counts(*counts) for start_us, kind, *counts in rows}
