"""Keeps a bank's turns linked in the order of their conversations, through every add and removal."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable

from serve_app.kit.times import DAY_US
from serve_app.memories.records import Memory
from serve_app.ranking.cues import COLUMNS, NEXT, PREVIOUS, Speaker

TURN_BYTES = 120
_Turn = tuple[int, int, int]


def session_of(memory: Memory) -> Hashable:
    """One day of one agent, app and run."""
    return memory.tags, memory.created_us // DAY_US


class Threads:
    def __init__(self, table: "array[int]") -> None:
        self._table = table
        self._sessions: dict[Hashable, list[_Turn]] = {}
        self.names: Counter[str] = Counter()
        """Of the speakers that have one."""

    def add(self, row: int, memory: Memory, speaker: Speaker) -> None:
        turns, turn = self._sessions.setdefault(session_of(memory), []), (memory.created_us, memory.arrived_us, row)
        place = bisect_left(turns, turn)
        turns.insert(place, turn)
        self._link(turns, place)
        self._link(turns, place + 1)
        if speaker.is_named:
            self.names[speaker.name] += 1

    def remove(self, row: int, memory: Memory, speaker: Speaker) -> None:
        turns = self._sessions[session_of(memory)]
        place = bisect_left(turns, (memory.created_us, memory.arrived_us, row))
        del turns[place]
        self._link(turns, place)
        if not turns:
            del self._sessions[session_of(memory)]
        if speaker.is_named:
            self.names[speaker.name] -= 1
            if not self.names[speaker.name]:
                del self.names[speaker.name]

    def _link(self, turns: list[_Turn], place: int) -> None:
        """Join the turn at `place` to the one before it, where either may be missing."""
        before, after = turns[place - 1][2] if place else None, turns[place][2] if place < len(turns) else None
        distance = 0 if before is None or after is None else after - before
        if before is not None:
            self._table[before * COLUMNS + NEXT] = distance
        if after is not None:
            self._table[after * COLUMNS + PREVIOUS] = -distance
