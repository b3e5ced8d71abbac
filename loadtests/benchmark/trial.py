"""What the operations share at one size: the bank, the systems that hold it, and the ways to time them."""

import pickle
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import cycle

from loadtests.benchmark.bank import Bank
from loadtests.benchmark.corpus import Corpus
from loadtests.benchmark.rows import Narrowing
from loadtests.benchmark.systems import Contender, Systems
from loadtests.benchmark.turns import take_turns
from loadtests.benchmark.worker import Timed
from loadtests.seeding import seed
from loadtests.timing import Timings

TENANT = "benchmark"
ByName = dict[str, Timings]


class Trial:
    def __init__(self, systems: Systems, corpus: Corpus, size: int, options: Namespace) -> None:
        self.systems, self.corpus, self.size = systems, corpus, size
        self.rounds, self.batch_rows = options.rounds, options.batch
        self._kept = (options.keep or systems.server.folder).resolve() / f"kept-{size}"
        self._questions = defaultdict(lambda: cycle(corpus.questions))
        self._user_id, self._seedings = None, 0

    @cached_property
    def bank(self) -> Bank:
        """Made, and given to the peers, when it is first needed."""
        self._kept.mkdir(parents=True, exist_ok=True)
        if not (file := self._kept / "bank.pickle").exists():
            file.write_bytes(pickle.dumps(self.corpus.bank(self.size)))
        bank, peers = pickle.loads(file.read_bytes()), self.systems.peers(self.size, both_encoders=False)
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda peer: peer.call("seed", bank, self._kept), peers))
        self.warm_peers()
        return bank

    def warm_peers(self) -> None:
        for peer in self.offering("warm", encodes=False):
            peer.call("warm")

    def use_bank(self, *, anew: bool = False) -> str:
        """Points the interfaces at a user who has the bank. A new one is not yet loaded."""
        if anew and self._user_id:
            # Two banks of a million do not fit in RAM beside the peers.
            self.systems.use(TENANT, self._user_id)
            self.systems.native.call("erase")
        if anew or not self._user_id:
            self._seedings += 1
            self._user_id = f"bank-{self.size}-{self._seedings}"
            self.systems.key(TENANT)
            seeds = (each for part in self.bank.parts() for each in part.seeds())
            seed(self.systems.server, TENANT, [(self._user_id, seeds)])
        self.systems.use(TENANT, self._user_id)
        return self._user_id

    def use_warm_bank(self, *, anew: bool = False) -> str:
        user_id = self.use_bank(anew=anew)
        self.systems.native.call("query", self.corpus.text(), Narrowing())
        return user_id

    def question(self, contender: Contender) -> str:
        """Each gets the same ones, in the same order."""
        return next(self._questions[contender.name])

    def offering(self, method: str, *, encodes: bool = True) -> list[Contender]:
        everyone = self.systems.interfaces + self.systems.peers(self.size, both_encoders=encodes)
        return [each for each in everyone if method in each.host.methods]

    def owner(self, contender: Contender) -> Contender:
        """Who prepares and tidies for this contender."""
        return contender if contender.is_peer else self.systems.native

    def time(self, contenders: list[Contender], call: Callable[[Contender], Timed]) -> ByName:
        """Whatever a turn stores is removed after it, so that the bank keeps its size."""

        def tidy(contender: Contender, answers: list[dict]) -> None:
            if ids := {each for answer in answers for each in answer.get("ids", [])}:
                self.owner(contender).call("remove", list(ids))

        self._questions.clear()
        return take_turns(contenders, self.rounds, call, tidy)
