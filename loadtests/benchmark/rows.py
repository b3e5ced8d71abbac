"""What every system is given. Workers import this in their own environments, so it needs nothing of ours."""

from typing import NamedTuple

TOP_K, PAGE_SIZE = 10, 100
TEAMS, RANKS = 10, 97


class Row(NamedTuple):
    number: int
    """Distinct within a bank. A search's results are known by it."""
    text: str
    run_id: str | None = None
    timestamp: str | None = None

    @property
    def metadata(self) -> dict[str, int]:
        return {"number": self.number, "team": self.number % TEAMS, "rank": self.number % RANKS}


class Narrowing(NamedTuple):
    """At most one of the two is set."""

    team: int | None = None
    least_rank: int | None = None

    def as_filter(self) -> dict[str, object]:
        if self.team is not None:
            return {"team": self.team}
        return {} if self.least_rank is None else {"rank": {"gte": self.least_rank}}

    def allows(self, number: int) -> bool:
        return self.team in (None, number % TEAMS) and number % RANKS >= (self.least_rank or 0)


def found_in(memories: list[dict]) -> dict[str, list[int]]:
    return {"found": [memory["metadata"]["number"] for memory in memories]}


def ids_in(memories: list[dict]) -> dict[str, list[str]]:
    return {"ids": [memory["id"] for memory in memories]}
