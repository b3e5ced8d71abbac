"""Works out one query's signals: the cheap ones for a shortlist, and the costly ones for the best of that."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from serve_app.encoding.vectors import Bits
from serve_app.kit.arrays import Floats, Mask, Packed, Rows
from serve_app.kit.compiled import compiled, reads
from serve_app.language.readings import TELLS_CHANGE
from serve_app.ranking.cues import FLAGS, IS_ASIDE
from serve_app.ranking.matching import TABLE, Table, match_signals, with_neighbours
from serve_app.ranking.priors import add_dates, add_forms, add_speakers
from serve_app.ranking.queries import Query
from serve_app.ranking.weights import KEYWORDS, KEYWORDS_NEARBY, WEIGHTS
from serve_app.ranking.words import add_words, nearest_words, windows_of
from serve_app.search.keywords import KeywordMatch
from serve_app.search.picking import EXCLUDED, greatest, union
from serve_app.search.vector_store import Cosines

# Until the words have been compared, the keywords stand in for them.
_FIRST_PASS_WEIGHTS = WEIGHTS.copy()
_FIRST_PASS_WEIGHTS[[KEYWORDS, KEYWORDS_NEARBY]] += 1, 4
_ALL = np.zeros(0, np.bool_)


class Evidence(NamedTuple):
    query: Query
    query_words: Bits
    allowed: Mask | None
    depth: int
    keywords: KeywordMatch
    parts: Rows
    """What part each of the keywords' terms plays."""
    by_keywords: Rows
    on_its_days: Mask | None
    """The allowed rows of about the date that the query names."""


class Ranked(NamedTuple):
    rows: Rows
    cosines: Packed
    signals: Floats
    strengths: Floats
    """Minus infinity for a row that cannot be a result."""
    tells_change: Mask


def rank(evidence: Evidence, cosines: Cosines, table: Table, words_at: Callable[[Rows], list[bytes]]) -> Ranked:
    query, allowed = evidence.query, _ALL if evidence.allowed is None else evidence.allowed
    seeds = union(cosines.nearest(evidence.allowed, evidence.depth), evidence.by_keywords)
    if evidence.on_its_days is not None:
        seeds = union(seeds, cosines.nearest(evidence.on_its_days, evidence.depth // 2))
    rows = with_neighbours(table, allowed, seeds)
    if len(rows) > len(seeds):
        rows.sort()
        rows = union(rows, seeds)

    by_term, row_cosines = evidence.keywords.by_term(rows), cosines.of(rows)
    signals = match_signals(table, allowed, rows, row_cosines, by_term, evidence.parts, len(query.exact_terms))
    add_forms(signals, table, allowed, rows, query.wants, query.wording)
    add_speakers(signals, table, rows, np.array(query.speakers, np.int64), by_term, evidence.parts)
    if query.days:
        add_dates(signals, table, rows, *query.days)

    places = greatest(_packed(_strengths(signals, _FIRST_PASS_WEIGHTS, table, rows)), evidence.depth)
    wanted, windows = windows_of(table, allowed, rows.take(places))
    words, query_words = words_at(wanted), evidence.query_words.view(np.uint64)
    nearness = nearest_words(
        query_words, np.frombuffer(b"".join(words), np.uint64), np.array(list(map(len, words)), np.int64)
    )
    add_words(signals, places, windows, nearness)
    return Ranked(rows, row_cosines, signals, _strengths(signals, WEIGHTS, table, rows), _tell_change(table, rows))


@compiled(reads("float32", 2), reads("float32"), TABLE, reads("int64"))
def _strengths(signals: Floats, weights: Floats, table: Table, rows: Rows) -> Floats:
    strengths = np.zeros(len(rows), np.float32)
    for place, row in enumerate(rows):
        for signal in range(len(weights)):
            strengths[place] += signals[place, signal] * weights[signal]
        if table[row, FLAGS] & IS_ASIDE:
            strengths[place] = -np.inf
    return strengths


@compiled(reads("float32"))
def _packed(strengths: Floats) -> Packed:
    packed = np.empty(len(strengths), np.int16)
    for place, strength in enumerate(strengths):
        packed[place] = max(EXCLUDED, min(strength * 400, -EXCLUDED - 1))
    return packed


@compiled(TABLE, reads("int64"))
def _tell_change(table: Table, rows: Rows) -> Mask:
    tells = np.empty(len(rows), np.bool_)
    for place, row in enumerate(rows):
        tells[place] = table[row, FLAGS] & TELLS_CHANGE
    return tells
