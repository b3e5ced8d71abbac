"""Ranks the files that a bug may be in, by a weighted sum of signals."""

from typing import NamedTuple

import numpy as np

from serve_app.code.corpus import Corpus, Scores
from serve_app.code.evidence import Evidence
from serve_app.code.reasons import reason_for, row_to_show
from serve_app.code.report import Report
from serve_app.code.schemas import CodeResult
from serve_app.kit.arrays import Floats, Rows
from serve_app.messages.code import Localize

WEIGHTS = {
    "file_words": 2.8,
    "chunk_words": 3.2,
    "symbol_words": 0.6,
    "path_words": 1.3,
    "meaning": 3.4,
    "defines": 1.4,
    "quoted": 4.6,
    "in_trace": 2.5,
    "named": 4.3,
    "folder": 3.5,
    "well_used": 1.6,
}
"""In log odds. `loadtests.fit_localization` prints them."""
NOT_SOURCE = -5.0
"""For tests, examples and documents. It is not fitted, since the sample's fixes are all in source files."""
SHORTLIST = 100


class Suspects(NamedTuple):
    files: Rows
    signals: dict[str, Scores]
    priors: Scores


def suspects_of(evidence: Evidence) -> Suspects:
    """The likeliest of the files that have anything against them."""
    corpus, signals = evidence.corpus, evidence.of_all_files()
    strengths, priors = _weighed(signals), np.where(corpus.is_source, 0, NOT_SOURCE)
    likeliest = corpus.best_files(np.exp(strengths + priors) * (strengths > 0), SHORTLIST)
    files = np.array(likeliest, np.int64)
    own = {name: values[files] for name, values in signals.items()}
    return Suspects(files, own | evidence.of_shortlist(files, signals), priors[files])


def localize(corpus: Corpus, request: Localize, title_vector: Floats) -> list[CodeResult]:
    evidence = Evidence(corpus, Report(request.report), title_vector)
    files, signals, priors = suspects_of(evidence)
    odds = np.exp(_weighed(signals) + priors)
    results = []
    for place in np.argsort(-odds, kind="stable")[: request.top_k]:
        file = int(files[place])
        result = corpus.files[file].result(row_to_show(evidence, file), float(odds[place] / odds.sum()))
        result.reason = reason_for(evidence, file)
        if request.explain:
            parts = {name: WEIGHTS[name] * values[place] for name, values in signals.items()} | {"prior": priors[place]}
            result.signals = {name: round(float(part), 4) for name, part in parts.items()}
        results.append(result)
    return results


def _weighed(signals: dict[str, Scores]) -> Scores:
    total: Scores = np.sum([WEIGHTS[name] * values for name, values in signals.items()], axis=0)
    return total
