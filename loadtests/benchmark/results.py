"""What a run measured, as it is kept in JSON."""

import statistics
from pathlib import Path

import msgspec
from msgspec import Struct

from loadtests.timing import Timings

NATIVE, MEM0_CLIENT, MCP, CLI = INTERFACES = "HTTP", "Mem0 client", "MCP", "CLI"
OUR_ENCODER = ", our encoder"
LEAST_CALLS_FOR_P99 = 100


class Spread(Struct, omit_defaults=True):
    p50: float
    p99: float | None = None

    @classmethod
    def of(cls, times_ms: list[float]) -> "Spread":
        p99 = sorted(times_ms)[len(times_ms) * 99 // 100] if len(times_ms) >= LEAST_CALLS_FOR_P99 else None
        return cls(round(statistics.median(times_ms), 3), p99 and round(p99, 3))


class Timing(Struct, omit_defaults=True):
    calls: int
    client_ms: Spread
    latency_ms: Spread | None = None

    @classmethod
    def of(cls, timings: Timings) -> "Timing":
        server = Spread.of(timings.server_ms) if timings.server_ms else None
        return cls(len(timings.client_ms), Spread.of(timings.client_ms), server)


class Race(Struct, omit_defaults=True):
    """One operation at one size. It is replaced whole, so a ratio never spans two runs."""

    operation: str
    size: int
    timings: dict[str, Timing]
    touches_all: bool = False

    def p50(self, system: str) -> float | None:
        return self.timings[system].client_ms.p50 if system in self.timings else None


class Recall(Struct, omit_defaults=True):
    size: int
    system: str
    questions: int
    evidence: float
    agreement: float | None = None


class Results(Struct):
    races: list[Race] = []
    recalls: list[Recall] = []
    throughputs: dict[int, str] = {}
    failures: dict[str, str] = {}
    runs: dict[int, str] = {}
    """For each size, the machine and options of its latest run, and what that left out."""

    @classmethod
    def read(cls, file: Path) -> "Results":
        return msgspec.json.decode(file.read_bytes(), type=cls) if file.exists() else cls()

    def write(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(msgspec.json.encode(self) + b"\n")

    def forget(self, step: str, size: int) -> None:
        """Before a step runs again, so that an old figure never stands in for one that failed."""
        self.races = [race for race in self.races if (race.operation, race.size) != (step, size)]
        self.recalls = [each for each in self.recalls if (step, size) != ("recall", each.size)]
        self.throughputs = {at: line for at, line in self.throughputs.items() if (step, size) != ("throughput", at)}
        self.failures.pop(step_name(step, size), None)

    def by_operation(self) -> dict[str, list[Race]]:
        """Smallest size first."""
        ordered = sorted(self.races, key=lambda race: race.size)
        return {race.operation: [each for each in ordered if each.operation == race.operation] for race in self.races}

    def systems(self) -> list[str]:
        names = {name for race in self.races for name in race.timings}
        return [name for name in INTERFACES if name in names] + sorted(names.difference(INTERFACES), key=str.lower)


def step_name(step: str, size: int) -> str:
    return f"{step} at {size:,}"
