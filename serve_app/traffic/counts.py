"""Counts of requests that add up across replicas and over time, and still give percentiles."""

import math
from itertools import accumulate, zip_longest

from msgspec import Struct

# These two are part of the stored format.
FASTEST_MS = 0.125
BUCKETS_PER_DOUBLING = 4


class Counts(Struct):
    refused: int = 0
    failed: int = 0
    latencies: list[int] = []
    """How many requests fell in each bucket of time."""

    @property
    def requests(self) -> int:
        return sum(self.latencies)

    def count(self, status: int, latency_ms: float) -> None:
        bucket = int(math.log2(latency_ms / FASTEST_MS) * BUCKETS_PER_DOUBLING) if latency_ms > FASTEST_MS else 0
        if bucket >= len(self.latencies):
            self.latencies += [0] * (bucket + 1 - len(self.latencies))
        self.latencies[bucket] += 1
        self.refused += 400 <= status < 500
        self.failed += status >= 500

    def add(self, other: "Counts") -> None:
        self.refused += other.refused
        self.failed += other.failed
        self.latencies = [ours + theirs for ours, theirs in zip_longest(self.latencies, other.latencies, fillvalue=0)]

    def percentile_ms(self, share: float) -> float | None:
        """Within one bucket, 19%, of the true value."""
        rank = share * self.requests
        for bucket, so_far in enumerate(accumulate(self.latencies)):
            if so_far >= rank > 0:
                place = bucket + 1 - (so_far - rank) / self.latencies[bucket]
                return round(FASTEST_MS * math.pow(2, place / BUCKETS_PER_DOUBLING), 3)
        return None
