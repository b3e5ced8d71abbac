"""From a ranked shortlist of rows to the memories that are the results."""

from collections.abc import Callable

import numpy as np

from serve_app.kit.arrays import PACKED_ONE
from serve_app.ranking.queries import Query
from serve_app.ranking.updates import CONSIDERED, with_latest_first
from serve_app.ranking.weights import EXACT, FIRST_PRIOR, KEYWORDS, SIGNALS, VERBATIM, WEIGHTS
from serve_app.records.memory import Hit, best_first
from serve_app.search.index import SearchIndex
from serve_app.search.ranker import Ranked

_PRIOR_WEIGHTS = WEIGHTS * (np.arange(len(WEIGHTS)) >= FIRST_PRIOR)


def hits_of(
    ranked: Ranked, query: Query, top_k: int, explain: bool, locate: Callable[[int], tuple[SearchIndex, int]]
) -> list[Hit]:
    """At least `top_k` if there are so many, best first."""
    rows, cosines, signals, strengths, tells_change = ranked
    priors, order = signals @ _PRIOR_WEIGHTS, strengths.argsort()[::-1]

    def hit_at(place: int) -> Hit:
        index, row = locate(rows.item(place))
        memory, span = index.passage_at(row)
        matched = priors.item(place), cosines.item(place) / PACKED_ONE, signals.item(place, KEYWORDS)
        hit = Hit(index.user_id, memory, strengths.item(place), *matched, span)
        if explain:
            parts = zip(SIGNALS, (signals[place] * WEIGHTS).tolist(), strict=True)
            hit.signals = {name: round(part, 4) for name, part in parts if round(part, 4)}
        return hit

    by_id: dict[str, Hit] = {}
    floor, wanted = -1e9, max(top_k, CONSIDERED)
    for place in order.tolist():
        if strengths.item(place) < floor:
            break
        hit = hit_at(place)
        if by_id.setdefault(hit.memory.id, hit) is hit and len(by_id) == wanted:
            floor = hit.strength
    hits = sorted(by_id.values(), key=best_first)
    # A memory that was asked for to the letter stays first.
    if not (hits and query.is_about_now) or signals[order[0], EXACT] or signals[order[0], VERBATIM]:
        return hits
    changes = order[tells_change.take(order)][:CONSIDERED].tolist()
    return with_latest_first(hits, list(map(hit_at, changes)), query.terms)
