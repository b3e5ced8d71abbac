"""The operations that change a bank."""

from loadtests.benchmark.results import NATIVE
from loadtests.benchmark.systems import MEM0, Contender
from loadtests.benchmark.trial import ByName, Trial
from loadtests.benchmark.turns import add_to
from loadtests.timing import Timings

LONG_TEXT_CHARS = 8000
MAX_RESEEDED_SIZE = 100_000
MAX_MEM0_ERASURE = 1000
"""It deletes one memory at a time, and scans the whole store for each."""


def ingest(trial: Trial, least_chars: int = 1) -> ByName:
    trial.use_warm_bank()
    return trial.time(trial.offering("add"), lambda each: each.call("add", *trial.corpus.fresh(1, least_chars)))


def long_ingest(trial: Trial) -> ByName:
    return ingest(trial, LONG_TEXT_CHARS)


def batch(trial: Trial, method: str = "batch") -> ByName:
    trial.use_warm_bank()
    return trial.time(trial.offering(method), lambda each: each.call(method, trial.corpus.fresh(trial.batch_rows)))


def import_rows(trial: Trial) -> ByName:
    return batch(trial, "import_rows")


def update(trial: Trial) -> ByName:
    trial.use_warm_bank()
    return trial.time(
        trial.offering("update"), lambda each: each.call("update", _stored(trial, each), *trial.corpus.fresh(1))
    )


def delete(trial: Trial) -> ByName:
    trial.use_warm_bank()
    return trial.time(trial.offering("delete", encodes=False), lambda each: each.call("delete", _stored(trial, each)))


def consolidate(trial: Trial) -> ByName:
    trial.use_warm_bank()
    return trial.time(trial.offering("consolidate"), lambda each: each.call("consolidate"))


def chat(trial: Trial, remembering: bool = False) -> ByName:
    """The mock provider answers at once."""
    trial.use_warm_bank()
    return trial.time(trial.offering("chat"), lambda each: each.call("chat", trial.question(each), remembering))


def chat_with_memory(trial: Trial) -> ByName:
    return chat(trial, remembering=True)


def erase(trial: Trial) -> ByName:
    """Once each, so it must come last. Every interface but the first needs the bank seeded again."""
    timings = {}
    for contender in trial.offering("erase", encodes=False):
        if contender.name == MEM0 and trial.size > MAX_MEM0_ERASURE:
            continue
        if not contender.is_peer:
            if contender.name != NATIVE and trial.size > MAX_RESEEDED_SIZE:
                continue
            trial.use_warm_bank(anew=contender.name != NATIVE)
        timings[contender.name] = add_to(Timings(), [contender.call("erase")])
    return timings


def _stored(trial: Trial, contender: Contender) -> object:
    [row_id] = trial.owner(contender).ask("add", *trial.corpus.fresh(1))["ids"]
    return row_id
