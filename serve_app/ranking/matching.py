"""The signals of how well each shortlisted row matches, by its own words and by the turns around it.

A row that the request may not see is a wall: nothing is read from it, or from beyond it.
"""

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import PACKED_ONE, Floats, Mask, Packed, Rows
from serve_app.kit.compiled import compiled, reads
from serve_app.language.readings import ASKS
from serve_app.ranking.cues import ASIDE, FLAGS, HEAD, IS_ASIDE, NEXT, PREVIOUS, SESSION
from serve_app.ranking.weights import (
    ASIDE_KEYWORDS,
    EXACT,
    KEYWORDS,
    KEYWORDS_NEARBY,
    MEANING,
    MEANING_NEARBY,
    QUESTION_KEYWORDS,
    QUESTION_MEANING,
    SCRIPT_KEYWORDS,
    SESSION_MEANING,
    SIGNAL_COUNT,
)

Table = NDArray[np.int32]
TABLE = reads("int32", 2)

COMMON_DISCOUNT = 0.7
PASSAGES_FOR_HALF_DISCOUNT = 20
TURNS_BACK, FADE_BACK = 8, 0.85
TURNS_ON, FADE_ON = 4, 0.7
# The parts that a query's term can play.
PLAIN_TERM, EXACT_TERM, NAME_TERM, SCRIPT_TERM = range(4)


@compiled(reads("float32"), reads("float64"), "int64")
def focus(query: Floats, bank_sum: NDArray[np.float64], passages: int) -> Floats:
    """Damp the part of a query that all of a bank shares: IDF, for meaning."""
    squared_length = along = 0.0
    for place in range(len(query)):
        squared_length += bank_sum[place] * bank_sum[place]
        along += bank_sum[place] * query[place]
    discount = COMMON_DISCOUNT * passages / (passages + PASSAGES_FOR_HALF_DISCOUNT)
    share = discount * along / squared_length if squared_length else 0.0
    focused = np.empty(len(query), np.float32)
    for place in range(len(query)):
        focused[place] = query[place] - bank_sum[place] * share
    return focused


@compiled(TABLE, reads("boolean"), "int64", "int64")
def beside(table: Table, allowed: Mask, row: int, link: int) -> int:
    """The row that a link of this row's memory leads to, or -1. An empty `allowed` allows all."""
    if row < 0:
        return -1
    head = row + int(table[row, HEAD])
    other = head + int(table[head, link])
    return other if other != head and (not len(allowed) or allowed[other]) else -1


@compiled(TABLE, reads("boolean"), reads("int64"))
def with_neighbours(table: Table, allowed: Mask, seeds: Rows) -> Rows:
    """The seeds, then the rows that they make worth a look: an answer often follows the words that match."""
    rows, size = np.empty(5 * len(seeds), np.int64), len(seeds)
    for place, seed in enumerate(seeds):
        rows[place] = seed
        following = beside(table, allowed, seed, NEXT)
        partner = seed + table[seed, HEAD] if table[seed, FLAGS] & IS_ASIDE else beside(table, allowed, seed, ASIDE)
        for row in (
            partner,
            beside(table, allowed, seed, PREVIOUS),
            following,
            beside(table, allowed, following, NEXT),
        ):
            if row >= 0:
                rows[size] = row
                size += 1
    return rows[:size]


@compiled(reads("int64"), "int64")
def _place_of(rows: Rows, row: int) -> int:
    if row < 0:
        return -1
    low, span = 0, len(rows)
    while span > 1:
        half = span // 2
        low += half * (rows[low + half] <= row)
        span -= half
    return low if rows[low] == row else -1


@compiled(TABLE, reads("boolean"), reads("int64"), reads("int16"), reads("float32", 2), reads("int64"), "int64")
def match_signals(
    table: Table, allowed: Mask, rows: Rows, cosines: Packed, by_term: Floats, parts: Rows, exact_terms: int
) -> Floats:
    """`rows` is ascending. A turn outside it matched too little to matter. `parts` says what part each term plays."""
    count, terms = by_term.shape
    signals, links = np.zeros((count, SIGNAL_COUNT), np.float32), np.empty((count, 2), np.int64)
    # Each session's best, in a small open table.
    slots = 4 * count + 1
    sessions, bests, slot_of = np.zeros(slots, np.int32), np.zeros(slots, np.float32), np.empty(count, np.int64)
    for place, row in enumerate(rows):
        cosine = cosines[place] / PACKED_ONE
        signals[place, MEANING] = cosine / (1 + abs(cosine))
        for term in range(terms):
            signals[place, KEYWORDS] += by_term[place, term] * (parts[term] != NAME_TERM)
            signals[place, SCRIPT_KEYWORDS] += by_term[place, term] * (parts[term] == SCRIPT_TERM)
            if parts[term] == EXACT_TERM and by_term[place, term]:
                signals[place, EXACT] += 1 / exact_terms
        links[place, 0] = _place_of(rows, beside(table, allowed, row, PREVIOUS))
        links[place, 1] = _place_of(rows, beside(table, allowed, row, NEXT))
        session = table[row, SESSION]
        if session:
            slot = session % slots
            while sessions[slot] != 0 and sessions[slot] != session:
                slot = (slot + 1) % slots
            sessions[slot], bests[slot], slot_of[place] = session, max(bests[slot], cosine), slot

    covered = np.empty(terms, np.float32)
    for place in range(count):
        row, cosine = rows[place], cosines[place] / PACKED_ONE
        signals[place, SESSION_MEANING] = bests[slot_of[place]] if table[row, SESSION] else cosine
        nearby, aside = cosine * FADE_ON, _place_of(rows, beside(table, allowed, row, ASIDE))
        for term in range(terms):
            covered[term] = max(by_term[place, term], by_term[aside, term] if aside >= 0 else 0)
        for way, turns, fade in ((0, TURNS_BACK, FADE_BACK), (1, TURNS_ON, FADE_ON)):
            other, strength = links[place, way], fade
            for _ in range(turns):
                if other < 0:
                    break
                nearby = max(nearby, strength * cosines[other] / PACKED_ONE)
                for term in range(terms):
                    covered[term] = max(covered[term], strength * by_term[other, term])
                other, strength = links[other, way], strength * fade
        signals[place, MEANING_NEARBY] = nearby
        for term in range(terms):
            signals[place, KEYWORDS_NEARBY] += covered[term] * (parts[term] != NAME_TERM)
        before = links[place, 0]
        if before >= 0 and table[rows[before], FLAGS] & ASKS:
            signals[place, QUESTION_MEANING] = signals[before, MEANING]
            signals[place, QUESTION_KEYWORDS] = signals[before, KEYWORDS]
        if aside >= 0:
            signals[place, ASIDE_KEYWORDS] = signals[aside, KEYWORDS]
    return signals
