import statistics
import time
from collections.abc import Callable
from typing import Any


class Timings:
    """Milliseconds at the client and, where the answer reports them, in the server."""

    def __init__(self) -> None:
        self.client_ms: list[float] = []
        self.server_ms: list[float] = []

    def time(self, call: Callable[..., Any], *arguments: object, **keywords: object) -> Any:
        started = time.perf_counter()
        answer = call(*arguments, **keywords)
        self.client_ms.append((time.perf_counter() - started) * 1000)
        if "latency_ms" in answer:
            self.server_ms.append(answer["latency_ms"])
        return answer

    def __str__(self) -> str:
        server = f"; latency_ms {percentiles(self.server_ms)}" if self.server_ms else ""
        return f"client {percentiles(self.client_ms)}{server}"


def percentiles(values: list[float]) -> str:
    return f"p50 {statistics.median(values):.2f} p99 {sorted(values)[len(values) * 99 // 100]:.2f}"
