"""What the timed searches find: recall by LoCoMo's labels, and an approximate index's agreement with exact search."""

import asyncio
from statistics import mean

import numpy as np

from loadtests.benchmark.bank import unit
from loadtests.benchmark.results import OUR_ENCODER, Recall
from loadtests.benchmark.rows import TOP_K, Narrowing
from loadtests.benchmark.systems import MEM0
from loadtests.benchmark.trial import Trial
from serve_app.kit.arrays import pack
from serve_app.search.cpu_vectors import CpuVectors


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
        if not contender.is_peer:
            agreement = asyncio.run(_our_agreement(trial, questions))
        elif contender.name != MEM0:
            exact = trial.bank.nearest(contender.ask("query_vectors", questions)["vectors"])
            agreement = _share(found, list(map(set, exact)))
        recalls.append(Recall(trial.size, contender.name, len(questions), evidence, agreement))
    return recalls


async def _our_agreement(trial: Trial, questions: list[str]) -> float:
    """Results mix keywords in, so this asks the CPU's vector store itself."""
    store = CpuVectors(trial.bank.dimension, trial.size)
    for part in trial.bank.parts():
        store.put([row.number for row in part.rows], pack(part.vectors))
    while store.needs_tidying():
        await store.tidy()
    queries = unit(np.array([each.vector for each in trial.corpus.encoder.queries(questions)]))
    found = [cosines.nearest(None, TOP_K).tolist() for cosines in await store.scan(list(queries))()]
    return _share(found, list(map(set, trial.bank.nearest(queries))))


def _share(found: list[list[int]], wanted: list[set[int]]) -> float:
    shares = (len(each.intersection(got[:TOP_K])) / len(each) for got, each in zip(found, wanted, strict=True))
    return round(100 * mean(shares), 1)
