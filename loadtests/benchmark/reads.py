"""The operations that leave a bank as it is."""

from loadtests.benchmark.results import MEM0_CLIENT
from loadtests.benchmark.rows import RANKS, Narrowing
from loadtests.benchmark.trial import ByName, Trial
from loadtests.benchmark.turns import add_to
from loadtests.benchmark.worker import Timed
from loadtests.seeding import seed
from loadtests.timing import Timings

LONG_QUERY_CHARS = 600
ROWS_PER_USER = 100
MAX_UNSTREAMED_EXPORT = 100_000
ALL, A_TENTH = Narrowing(), Narrowing(team=3)


def _checked(timed: Timed, narrowing: Narrowing = ALL) -> Timed:
    """A quick answer counts only if it is an answer."""
    found = timed.answer["found"]
    if not found or not all(map(narrowing.allows, found)):
        raise RuntimeError(f"Wrong results for {narrowing}: {found}")
    return timed


def cold_query(trial: Trial) -> ByName:
    """The code is warm, and the bank is only on disk. It must come before any other use of the bank."""
    trial.use_bank()
    timings = {}
    for contender in trial.offering("wake"):
        if contender.is_peer:
            contender.call("query", trial.corpus.text(), ALL)
            contender.call("chill")
        timings[contender.name] = add_to(Timings(), [_checked(contender.call("wake", trial.question(contender), ALL))])
    trial.warm_peers()
    return timings


def query(trial: Trial, narrowing: Narrowing = ALL) -> ByName:
    trial.use_warm_bank()
    return trial.time(
        trial.offering("query"), lambda each: _checked(each.call("query", trial.question(each), narrowing), narrowing)
    )


def query_by_equality(trial: Trial) -> ByName:
    return query(trial, A_TENTH)


def query_by_range(trial: Trial) -> ByName:
    return query(trial, Narrowing(least_rank=RANKS // 2))


def long_query(trial: Trial) -> ByName:
    trial.use_warm_bank()
    return trial.time(
        trial.offering("query"), lambda each: _checked(each.call("query", trial.corpus.text(LONG_QUERY_CHARS), ALL))
    )


def cross_user_search(trial: Trial) -> ByName:
    """The bank's rows, shared out among users. To a peer's one index, that is a plain search."""
    tenant, server = f"users-{trial.size}", trial.systems.server
    trial.systems.use(tenant, "user-0")
    parts = trial.bank.parts(min(ROWS_PER_USER, trial.size // 10))
    seed(server, tenant, ((f"user-{number}", part.seeds()) for number, part in enumerate(parts)))
    return trial.time(trial.offering("across"), lambda each: _checked(each.call("across", trial.question(each))))


def page(trial: Trial, narrowing: Narrowing = ALL) -> ByName:
    trial.use_warm_bank()
    return trial.time(
        trial.offering("page", encodes=False), lambda each: _checked(each.call("page", narrowing), narrowing)
    )


def filtered_page(trial: Trial) -> ByName:
    return page(trial, A_TENTH)


def export(trial: Trial) -> ByName:
    trial.use_warm_bank()
    # Mem0's client holds a whole export in RAM.
    contenders = [
        each
        for each in trial.offering("export", encodes=False)
        if each.name != MEM0_CLIENT or trial.size <= MAX_UNSTREAMED_EXPORT
    ]
    return trial.time(contenders, lambda each: each.call("export"))
