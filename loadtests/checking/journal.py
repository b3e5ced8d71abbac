"""What clients were told, and so what a read may return.

Each writer has a lane in each bank that it uses, and one write under way at a time, which it repeats until it is
acknowledged. A lane thus goes through a known list of states, and a read must show one of them exactly: none older
than the last that was acknowledged before the read began, and none newer than the last that was sent before it ended.
"""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

State = frozenset[str]


class Bank(NamedTuple):
    tenant: str
    user: str


class Finding(NamedTuple):
    kind: str
    detail: str


def text_of(bank: Bank, writer: str, serial: int) -> str:
    """Each text says where it belongs."""
    return f"{bank.tenant} {bank.user} {writer} note {serial}"


@dataclass
class Lane:
    states: list[State] = field(default_factory=lambda: [State()])
    acknowledged: int = 0
    committed: int = 0
    """The last state known to be in Postgres, perhaps because a read saw its batch in another bank."""
    batch: list["Lane"] = field(default_factory=list)
    """The lanes of the last write, this one among them."""


class Read(NamedTuple):
    bank: Bank
    from_postgres: bool
    floors: dict[str, tuple[int, int]]


class Journal:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.banks: list[Bank] = []
        self._lanes: dict[Bank, defaultdict[str, Lane]] = {}
        self._lock = threading.Lock()

    def begin_write(self, writer: str, states: dict[Bank, State]) -> list[Lane]:
        with self._lock:
            lanes = [self._lanes_of(bank)[writer] for bank in states]
            for lane, state in zip(lanes, states.values(), strict=True):
                lane.states.append(state)
                lane.batch = lanes
        return lanes

    def acknowledge(self, lanes: list[Lane]) -> None:
        with self._lock:
            for lane in lanes:
                lane.acknowledged = lane.committed = len(lane.states) - 1

    def begin_read(self, bank: Bank, *, from_postgres: bool) -> Read:
        with self._lock:
            lanes = self._lanes_of(bank).items()
            return Read(bank, from_postgres, {writer: (lane.acknowledged, lane.committed) for writer, lane in lanes})

    def check(self, read: Read, texts: list[str]) -> None:
        shown: defaultdict[str, set[str]] = defaultdict(set)
        for text, count in Counter(texts).items():
            tenant, user, writer, _ = text.split(" ", 3)
            if (tenant, user) != read.bank:
                self.report("foreign", f"{read.bank} shows {text[:60]!r}")
                continue
            if count > 1:
                self.report("duplicate", f"{read.bank} shows {text[:60]!r} {count} times")
            shown[writer].add(text)
        with self._lock:
            lanes = self._lanes[read.bank]
            for writer in lanes.keys() | shown.keys():
                self._check_lane(read, lanes[writer], *read.floors.get(writer, (0, 0)), State(shown[writer]))

    def report(self, kind: str, detail: str) -> None:
        self.findings.append(Finding(kind, detail))

    def _lanes_of(self, bank: Bank) -> defaultdict[str, Lane]:
        if bank not in self._lanes:
            self._lanes[bank] = defaultdict(Lane)
            self.banks.append(bank)
        return self._lanes[bank]

    def _check_lane(self, read: Read, lane: Lane, acknowledged: int, committed: int, shown: State) -> None:
        # Shards apply a batch one after the other, so until it is acknowledged only Postgres must show it whole.
        floor = committed if read.from_postgres else acknowledged
        allowed = lane.states[floor:]
        if shown in allowed:
            if floor + allowed.index(shown) == len(lane.states) - 1 > lane.committed:
                for sibling in lane.batch:
                    sibling.committed = len(sibling.states) - 1
            return
        possible = lane.states[acknowledged:]
        missing, extra = State.intersection(*possible) - shown, shown.difference(*possible)
        revived = extra & State().union(*lane.states)
        where = f"{read.bank} in {'Postgres' if read.from_postgres else 'a shard'}"
        for kind, texts in (("lost", missing), ("revived", revived), ("phantom", extra - revived)):
            if texts:
                self.report(kind, f"{where}: {sorted(text[:60] for text in texts)}")
        if not missing and not extra:
            self.report("half-batch", f"{where}: {sorted(text[:60] for text in shown ^ lane.states[-1])}")
