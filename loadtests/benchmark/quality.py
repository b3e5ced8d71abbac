"""What the timed searches find: recall by LoCoMo's labels, and an approximate index's agreement with exact search."""

from statistics import mean

from loadtests.benchmark.results import OUR_ENCODER, Recall
from loadtests.benchmark.rows import TOP_K, Narrowing
from loadtests.benchmark.systems import MEM0
from loadtests.benchmark.trial import Trial


def recall(trial: Trial, most_questions: int) -> list[Recall]:
    trial.use_warm_bank()
    labelled = trial.corpus.labelled(trial.size)[:most_questions]
    questions, recalls = [each.question for each in labelled], []
    # Mem0's searches are slow, and our encoder gives it the same model's vectors.
    peers = [each for each in trial.systems.peers(trial.size) if each.name != MEM0 + OUR_ENCODER]
    for contender in [trial.systems.native, *peers] if labelled else []:
        found = [contender.ask("query", question, Narrowing())["found"] for question in questions]
        evidence = _share(found, [each.evidence for each in labelled])
        agreement = None
        # The others mix keywords in, so no exact search by vector is theirs to match.
        if contender.is_peer and contender.name != MEM0:
            exact = trial.bank.nearest(contender.ask("query_vectors", questions)["vectors"])
            agreement = _share(found, list(map(set, exact)))
        recalls.append(Recall(trial.size, contender.name, len(questions), evidence, agreement))
    return recalls


def _share(found: list[list[int]], wanted: list[set[int]]) -> float:
    shares = (len(each.intersection(got[:TOP_K])) / len(each) for got, each in zip(found, wanted, strict=True))
    return round(100 * mean(shares), 1)
