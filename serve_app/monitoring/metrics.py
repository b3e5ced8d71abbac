"""Every metric that a scrape can hold, and the form in which a replica reports its values."""

from enum import Enum
from typing import Literal, NamedTuple

import psutil
from msgspec import Struct

Role = Literal["ingress", "shard", "metadata"]


class _Definition(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ("replica",)


_BY_TENANT = ("replica", "tenant")


class Metric(_Definition, Enum):
    """A scrape has each name in lower case, after `retentive_`."""

    REPLICAS = "gauge", "Replicas that answered this scrape.", ("role",)
    REPLICA_RESIDENT_BYTES = "gauge", "A replica's resident set.", ("replica", "role")
    REPLICA_CPU_SECONDS = "counter", "CPU time that a replica has used.", ("replica", "role")

    REQUESTS = "counter", "Requests answered.", (*_BY_TENANT, "kind", "status")
    REQUEST_SECONDS = "histogram", "From a request's arrival to the end of its answer.", (*_BY_TENANT, "kind")
    STAGE_SECONDS = "histogram", "Time in one stage of a request, with its queue.", (*_BY_TENANT, "stage")
    STAGE_REQUESTS = "gauge", "Requests that are in a stage, or queue for it.", (*_BY_TENANT, "stage")
    ADMITTED_REQUESTS = "gauge", "Requests admitted and not yet answered.", _BY_TENANT
    ADMITTED_BYTES = "gauge", "The bodies that admitted requests have sent in full.", _BY_TENANT

    SHARD_RESIDENT_BYTES = "gauge", "What a shard holds in ram, gpu and code.", ("replica", "pool")
    SHARD_BUDGET_BYTES = "gauge", "What a shard may hold in ram, gpu and code.", ("replica", "pool")
    SHARD_BANKS = "gauge", "Banks in a shard's memory."
    BANK_LOADS = "counter", "Banks loaded from Postgres."
    BANK_EVICTIONS = "counter", "Banks dropped to keep within a budget."
    SHARD_PARTITIONS = "gauge", "Partitions for which a shard holds a valid lease."
    LEASE_LEFT_SECONDS = "gauge", "Until a shard's leases lapse, unless it renews them."

    DATABASE_UP = "gauge", "1 if Postgres answered a Metadata replica in time."
    UNOWNED_PARTITIONS = "gauge", "Partitions that no live shard holds.", ()
    OUTBOX_DELIVERIES = "gauge", "Webhook deliveries that wait, with those to be tried again.", ()
    OUTBOX_LAG_SECONDS = "gauge", "How long the most overdue delivery to an active webhook has been due.", ()
    EXTRACTIONS = "gauge", "Extractions that wait or run.", ()


class Histogram(Struct, frozen=True):
    counts: list[int]
    """For each of `BOUNDS_S`, and then for the rest. Not cumulative."""
    total_s: float


class Report(Struct, frozen=True):
    """One replica's values, taken when a scrape asks. Counters run from the replica's start."""

    role: Role
    replica: str
    values: dict[str, dict[tuple[str, ...], float | Histogram]] = {}
    """By metric and labels."""

    def add(self, metric: Metric, value: float | Histogram, *labels: str) -> None:
        """`labels` are those after `replica`."""
        own = (self.replica,) if "replica" in metric.labels else ()
        self.values.setdefault(metric.name, {})[*own, *labels] = value


def new_report(role: Role, replica: str) -> Report:
    report, process = Report(role, replica), psutil.Process()
    report.add(Metric.REPLICA_RESIDENT_BYTES, process.memory_info().rss, role)
    report.add(Metric.REPLICA_CPU_SECONDS, sum(process.cpu_times()[:2]), role)
    return report
