"""The signals of how likely each shortlisted row is to be wanted: by its speaker, its date and its form."""

import math

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats, Mask, Rows
from serve_app.kit.compiled import compiled, reads, writes
from serve_app.language.readings import ASKS, HAS_NUMBER, TELLS_TIME
from serve_app.ranking import weights
from serve_app.ranking.cues import (
    CONDEMNED,
    DAY,
    FLAGGED,
    FLAGS,
    NAMES,
    PRAISED,
    PREVIOUS,
    SELF_WORDS,
    SPEAKER,
    SUPERSEDED,
    TOLD_FIRST,
    TOLD_LAST,
    WORDING,
)
from serve_app.ranking.matching import NAME_TERM, TABLE, Table, beside
from serve_app.ranking.queries import WANTS_NAME, WANTS_NUMBER, WANTS_TIME

DAYS_AHEAD, DAYS_AFTER = 3, 10
"""People tell of a day for longer after it than before it."""
SHARP_DAYS = 45
YEAR_DAYS = 365.2425
FEEDBACK_STRENGTHS = (0.4, -0.6, -1.5, -4.0)
_LOGS = np.log1p(np.arange(16)).astype(np.float32)


@compiled(writes("float32", 2), TABLE, reads("boolean"), reads("int64"), "int64", "int64")
def add_forms(signals: Floats, table: Table, allowed: Mask, rows: Rows, wants: int, wording: int) -> None:
    for place, row in enumerate(rows):
        flags, names, signal = table[row, FLAGS], _LOGS[min(table[row, NAMES], 15)], signals[place]
        for flag, strength in zip((PRAISED, FLAGGED, CONDEMNED, SUPERSEDED), FEEDBACK_STRENGTHS):  # noqa: B905
            signal[weights.FEEDBACK] += strength * bool(flags & flag)
        signal[weights.VERBATIM] = table[row, WORDING] == wording
        signal[weights.TIME_WANTED] = bool(wants & WANTS_TIME and flags & TELLS_TIME)
        signal[weights.NUMBER_WANTED] = bool(wants & WANTS_NUMBER and flags & HAS_NUMBER)
        if table[row, SPEAKER]:
            signal[weights.NAME_WANTED] = names * bool(wants & WANTS_NAME)
            signal[weights.TURN_NAMES] = names
            signal[weights.TURN_TIME] = bool(flags & TELLS_TIME)
            signal[weights.TURN_SELF] = _LOGS[min(table[row, SELF_WORDS], 15)]
            signal[weights.TURN_ASKS] = bool(flags & ASKS)
            signal[weights.TURN_OPENS] = beside(table, allowed, beside(table, allowed, row, PREVIOUS), PREVIOUS) < 0


@compiled(writes("float32", 2), TABLE, reads("int64"), reads("int64"), reads("float32", 2), reads("int64"))
def add_speakers(signals: Floats, table: Table, rows: Rows, speakers: Rows, by_term: Floats, parts: Rows) -> None:
    """A memory that stands alone has no speaker, and counts as theirs if it has the name in it."""
    order, first = np.full(len(rows), len(speakers)), len(speakers)
    for place, row in enumerate(rows):
        for word in range(len(speakers) if table[row, SPEAKER] else 0):
            if speakers[word] == table[row, SPEAKER]:
                order[place], first = word, min(first, word)
                break
    for place, row in enumerate(rows):
        if table[row, SPEAKER]:
            signals[place, weights.ANOTHER_SPEAKER] = first < len(speakers) == order[place]
            signals[place, weights.SECOND_SPEAKER] = first < order[place] < len(speakers)
            continue
        is_named = has_name = False
        for term in range(len(parts)):
            is_named |= parts[term] == NAME_TERM
            has_name |= parts[term] == NAME_TERM and by_term[place, term] > 0
        signals[place, weights.ANOTHER_SPEAKER] = is_named and not has_name


@compiled("int64", "int64", "int64", "int64", "boolean")
def _nearness(start: int, end: int, first: int, last: int, any_year: bool) -> float:
    shift = math.floor((start - (first + last) / 2) / YEAR_DAYS + 0.5) * YEAR_DAYS if any_year else 0.0
    return math.exp(-max(0.0, (first + shift - end) / DAYS_AHEAD, (start - last - shift) / DAYS_AFTER))


@compiled(writes("float32", 2), TABLE, reads("int64"), "int64", "int64", "boolean")
def add_dates(signals: Floats, table: Table, rows: Rows, first: int, last: int, any_year: bool) -> None:
    sharpness = math.sqrt(min(1.0, SHARP_DAYS / (last - first + 1)))
    for place, row in enumerate(rows):
        said = _nearness(table[row, DAY], table[row, DAY], first, last, any_year)
        start, end, told = table[row, TOLD_FIRST], table[row, TOLD_LAST], 0.0
        if start:
            # "Last year" says little about one day of it.
            told = _nearness(start, end, first, last, any_year) * min(1.0, (last - first + 8) / (end - start + 1))
        signals[place, weights.SAID_ON_DATE] = sharpness * max(said, told)
        signals[place, weights.SAID_ON_DAY] = said**3 * (first == last)
        signals[place, weights.TELLS_OF_DATE] = told


@compiled(reads("int32"), "int64", "int64", "boolean")
def said_around(days: NDArray[np.int32], first: int, last: int, any_year: bool) -> Mask:
    """The rows that were said on those days, or soon after."""
    near, period = np.empty(len(days), np.bool_), YEAR_DAYS * any_year
    # With no branch, so that it is vectorised.
    for row in range(len(days)):
        since = days[row] - (first - 1.0)
        since -= np.floor(since * (1 / YEAR_DAYS)) * period
        near[row] = (since >= 0) & (since <= last - first + DAYS_AFTER)
    return near
