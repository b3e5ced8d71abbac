"""Another tenant's queries of a small bank, while the shard does something long."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from loadtests.benchmark.results import NATIVE
from loadtests.benchmark.rows import Narrowing
from loadtests.benchmark.trial import ByName, Trial
from loadtests.client import Client
from loadtests.timing import Timings

ROWS, PAUSE_S = 100, 0.02
TENANT = "neighbour"


def beside_load(trial: Trial) -> ByName:
    trial.use_bank(anew=True)
    return _meanwhile(trial, lambda: trial.systems.native.call("wake", trial.corpus.text(), Narrowing()))


def beside_batch(trial: Trial) -> ByName:
    trial.use_warm_bank()
    native, rows = trial.systems.native, trial.corpus.fresh(trial.batch_rows)
    return _meanwhile(trial, lambda: native.call("remove", native.ask("batch", rows)["ids"]))


def _meanwhile(trial: Trial, work: Callable[[], object]) -> ByName:
    client, timings = Client(trial.systems.server.url, trial.systems.key(TENANT)), Timings()
    client.ingest_batch([{"text": row.text, "user_id": TENANT} for row in trial.corpus.fresh(ROWS)])
    client.query(query=trial.corpus.text(), user_id=TENANT)
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(work)
        while not timings.client_ms or wait([working], PAUSE_S).not_done:
            timings.time(client.query, query=trial.question(trial.systems.native), user_id=TENANT)
        working.result()
    client.forget(user_id=TENANT)
    return {NATIVE: timings}
