"""One client's seeded mix of writes, updates, batches and deletes."""

import itertools
import random
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

from loadtests.checking.caller import Caller, Unanswered
from loadtests.checking.journal import Bank, State, text_of
from loadtests.client import HttpError

MAX_LANE = 12
"""So that one search returns the whole of a bank that four writers share."""
USERS_AT_ONCE = 6
WRITES_PER_USER = 300
"""Then the writers move on, and what they leave must last to the end."""
GIVE_UP_S = 300
_FOR_THE_ENCODERS = " It goes on at some length." * 30

Target = tuple[Bank, str]
"""A memory's bank and id."""


class Writer:
    def __init__(self, name: str, caller: Caller, seed: int) -> None:
        self.name, self.caller = name, caller
        self.memories: defaultdict[Bank, dict[str, str]] = defaultdict(dict)
        """Texts by id."""
        self._chance = random.Random(f"{seed} {caller.tenant} {name}")
        self._serials = itertools.count()

    def step(self) -> None:
        chance, tenant = self._chance, self.caller.tenant
        first = self.caller.tally.counts()["writes"] // WRITES_PER_USER
        # Only a user whom no other writer has can be erased whole.
        own = Bank(tenant, f"{self.name}u{first // USERS_AT_ONCE}")
        banks = [own, *(Bank(tenant, f"u{first + n}") for n in range(USERS_AT_ONCE))]
        roomy = [bank for bank in banks if len(self.memories[bank]) <= MAX_LANE - 4]
        stored = [(bank, memory_id) for bank in banks for memory_id in self.memories[bank]]
        count, draw = chance.choice((1, 1, 4)), chance.random()
        if draw < 0.02:
            self.erase(own)
        elif len(stored) < count or (draw < 0.5 and roomy):
            self.add(chance.choices(roomy, k=count))
        elif draw < 0.7:
            self.update(chance.sample(stored, count))
        else:
            self.delete(chance.sample(stored, count))

    def add(self, banks: list[Bank]) -> list[Target]:
        added = [(bank, self.new_text(bank)) for bank in banks]
        bodies = [{"user_id": bank.user, "text": text} for bank, text in added]
        if len(bodies) == 1:
            results = [self._write([], added, "POST", "/v1/blink/ingest", bodies[0])]
        else:
            results = self._write([], added, "POST", "/v1/blink/ingest/batch", {"memories": bodies})["results"]
        for (bank, text), result in zip(added, results, strict=True):
            self.memories[bank][result["id"]] = text
        return [(bank, result["id"]) for bank, result in zip(banks, results, strict=True)]

    def update(self, targets: list[Target]) -> None:
        added = [(bank, self.new_text(bank)) for bank, _ in targets]
        edits = [{"memory_id": id_, "text": text} for (_, id_), (_, text) in zip(targets, added, strict=True)]
        if len(edits) == 1:
            self._write(targets, added, "PUT", f"/v1/memories/{targets[0][1]}/", {"text": added[0][1]})
        else:
            self._write(targets, added, "PUT", "/v1/batch/", {"memories": edits})
        for (bank, memory_id), (_, text) in zip(targets, added, strict=True):
            self.memories[bank][memory_id] = text

    def delete(self, targets: list[Target]) -> None:
        if len(targets) == 1:
            self._write(targets, [], "DELETE", f"/v1/blink/forget?memory_id={targets[0][1]}")
        else:
            self._write(targets, [], "DELETE", "/v1/batch/", {"memories": [memory_id for _, memory_id in targets]})

    def erase(self, bank: Bank) -> None:
        self._write([(bank, id_) for id_ in self.memories[bank]], [], "DELETE", f"/v1/blink/forget?user_id={bank.user}")

    def new_text(self, bank: Bank) -> str:
        return text_of(bank, self.name, next(self._serials)) + _FOR_THE_ENCODERS * (self._chance.random() < 0.02)

    def _write(self, removed: list[Target], added: list[tuple[Bank, str]], *request: Any) -> Any:
        for bank, memory_id in removed:
            del self.memories[bank][memory_id]
        states = {
            bank: State([*self.memories[bank].values(), *(text for home, text in added if home == bank)])
            for bank, _ in (*removed, *added)
        }
        lanes = self.caller.journal.begin_write(self.name, states)
        answer = self._insist(list(states), *request)
        self.caller.journal.acknowledge(lanes)
        self.caller.tally.add("writes")
        return answer

    def _insist(self, banks: list[Bank], method: str, path: str, body: object = None) -> Any:
        deadline, repeated = time.monotonic() + GIVE_UP_S, False
        while time.monotonic() < deadline:
            try:
                return self.caller.call(method, path, body)
            except HttpError as error:
                if not (repeated and method == "DELETE"):
                    self.caller.journal.report("lost", f"{method} {path} in {banks}: {error}")
                return None
            except Unanswered:
                repeated = True
            if len(banks) > 1:
                # Sending it again would mend half a batch, so look first. Twice, since either half may be the one.
                with suppress(Unanswered):
                    for bank in banks * 2:
                        self.caller.check(bank, "list")
        raise TimeoutError(f"{method} {path} was not acknowledged in {GIVE_UP_S} s.")
