"""Writers and readers of several tenants, whose users have the same ids."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from loadtests.checking.caller import PATIENCE_S, Caller, Tally, Unanswered, Way
from loadtests.checking.journal import Bank, Journal
from loadtests.checking.writer import Writer
from loadtests.rig.waiting import wait_for

TENANTS = ("acme", "globex", "initech")
WRITERS_PER_TENANT = 4
READERS_PATIENCE_S = (PATIENCE_S, 0.5, 0.5)
"""Some soon hang up, so that reads go on while the other clients wait for a part that has failed."""
WRITER_PAUSE_S = 0.5
READER_PAUSE_S = 0.3
"""The longest pauses, which leave CPU for the replicas that are restarting."""
RECENT_BANKS = 36


class Load:
    def __init__(self, keys: dict[str, str], urls: list[str], seed: int) -> None:
        self.journal, self.tally = Journal(), Tally()
        self.hurry = threading.Event()
        """While it is set no client pauses, so that a fault finds requests in flight."""
        self.urls = list(urls)
        self._keys, self._seed = keys, seed
        self._stopping = threading.Event()

    def caller(self, tenant: str, patience_s: float = PATIENCE_S) -> Caller:
        return Caller(tenant, self._keys[tenant], self.urls, self.journal, self.tally, patience_s)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Once for each load. On leaving, it waits until every write that was sent has been acknowledged."""
        threads = []
        for tenant in self._keys:
            for number in range(WRITERS_PER_TENANT):
                writer = Writer(f"w{number}", self.caller(tenant), self._seed)
                threads.append(self._repeat(writer.step, writer.caller, WRITER_PAUSE_S))
            for number, patience_s in enumerate(READERS_PATIENCE_S):
                caller, chance = self.caller(tenant, patience_s), random.Random(f"{self._seed} {tenant} {number}")
                threads.append(self._repeat(partial(self._read, caller, chance), caller, READER_PAUSE_S))
        try:
            yield
        finally:
            self._stopping.set()
        for thread in threads:
            thread.join()

    def await_progress(self, count: int) -> None:
        """Hurries the clients until that many more writes have been acknowledged, and reads checked."""
        target = self.tally.counts() + Counter(writes=count, reads=count)
        self.hurry.set()
        wait_for("the load to progress", lambda: self.tally.counts() >= target, 120, 0.01)

    def audit(self) -> None:
        """Checks every bank that was ever used, in Postgres and in its shard."""

        def checked(caller: Caller, bank: Bank, way: Way) -> bool:
            with suppress(Unanswered):
                caller.check(bank, way)
                return True
            return False

        callers = {tenant: self.caller(tenant) for tenant in self._keys}
        for bank, way in itertools.product(self.journal.banks, ("export", "search")):
            wait_for(f"{bank} to answer", partial(checked, callers[bank.tenant], bank, way), 60)

    def _read(self, caller: Caller, chance: random.Random) -> None:
        among = self.journal.banks[-RECENT_BANKS if chance.random() < 0.9 else 0 :]
        if banks := [bank for bank in among if bank.tenant == caller.tenant]:
            with suppress(Unanswered):
                caller.check(chance.choice(banks), "list" if chance.random() < 0.25 else "search")

    def _repeat(self, step: Callable[[], None], caller: Caller, max_pause_s: float) -> threading.Thread:
        def repeat() -> None:
            try:
                for count in itertools.count(1):
                    if self._stopping.is_set():
                        return
                    step()
                    # Or the clients would gather at the nodes that have not failed.
                    if count % 20 == 0:
                        caller.move_on()
                    self.hurry.wait(random.uniform(0, max_pause_s))
                    time.sleep(0.001)
            except Exception as error:
                self.journal.report("client stopped", repr(error))

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        return thread
