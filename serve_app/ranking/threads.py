"""Keeps a bank's turns linked in the order of their conversations, through every add and removal."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable

from serve_app.kit.times import DAY_US
from serve_app.ranking.cues import COLUMNS, NEXT, PREVIOUS, Speaker
from serve_app.records.memory import Memory

TURN_BYTES = 240
_Turn = tuple[int, int, int]


def session_of(memory: Memory) -> Hashable:
    """One day of one agent, app and run."""
    return memory.agent_id, memory.app_id, memory.run_id, memory.created_us // DAY_US


class Threads:
    def __init__(self, table: "array[int]") -> None:
        self._table = table
        self._sessions: dict[Hashable, list[_Turn]] = {}
        self.speakers: dict[int, Speaker] = {}
        self.names: Counter[str] = Counter()
        """Of the speakers that have one."""

    def add(self, row: int, memory: Memory, speaker: Speaker, session: Hashable) -> None:
        turns, turn = self._sessions.setdefault(session, []), (memory.created_us, memory.arrived_us, row)
        if turns and turn > turns[-1]:
            self._join(turns[-1][2], row)
            turns.append(turn)
        else:
            place = bisect_left(turns, turn)
            turns.insert(place, turn)
            self._link(turns, place)
            self._link(turns, place + 1)
        self.speakers[row] = speaker
        if speaker.is_named:
            self.names[speaker.name] += 1

    def remove(self, row: int, memory: Memory) -> None:
        turns, speaker = self._sessions[session_of(memory)], self.speakers.pop(row)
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
        if 0 < place < len(turns):
            self._join(turns[place - 1][2], turns[place][2])
        elif turns:
            row, link = (turns[-1][2], NEXT) if place else (turns[0][2], PREVIOUS)
            self._table[row * COLUMNS + link] = 0

    def _join(self, before: int, after: int) -> None:
        self._table[before * COLUMNS + NEXT] = after - before
        self._table[after * COLUMNS + PREVIOUS] = before - after
