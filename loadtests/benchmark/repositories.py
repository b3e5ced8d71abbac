"""The operations on a repository, which has as many lines as the bank has memories."""

from itertools import cycle

from loadtests.benchmark import prose
from loadtests.benchmark.systems import Contender
from loadtests.benchmark.trial import ByName, Trial
from loadtests.benchmark.turns import take_turns
from loadtests.benchmark.worker import Timed

TENANT, USER = "code", "benchmark"
REPORT_SENTENCES = 4


def index(trial: Trial) -> ByName:
    """Until the files are durable and found by keyword. Their vectors follow in the background."""
    systems, files = trial.systems, prose.repository(trial.size)
    folder = systems.server.folder / f"repository-{trial.size}"
    for path, source in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(source)

    def call(contender: Contender) -> Timed:
        timed = (
            contender.call("index", files) if contender is systems.native else contender.call("index_folder", folder)
        )
        # The user goes, with the vectors that the next call would otherwise share.
        systems.native.call("use", systems.server.url, systems.key(TENANT), timed.answer.get("user_id", USER))
        systems.native.call("erase")
        return timed

    systems.use(TENANT, USER)
    return take_turns(trial.offering("index") + trial.offering("index_folder"), trial.rounds, call)


def localise(trial: Trial) -> ByName:
    files, native = prose.repository(trial.size), trial.systems.native
    # A report is a few sentences of one file's documentation.
    reports = cycle(" ".join(prose.sentences_in(source)[:REPORT_SENTENCES]) for source in files.values())
    trial.systems.use(TENANT, USER)
    native.call("index", files)
    native.call("await_vectors")
    timings = trial.time(
        trial.offering("localise"), lambda each: each.call("localise", f"{next(reports)} {trial.corpus.text()}")
    )
    native.call("erase")
    return timings
