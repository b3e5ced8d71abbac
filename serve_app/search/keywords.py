"""BM25 over a bank's passages, kept exact through every add and removal."""

import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import PACKED_ONE, Floats, Mask, Packed, Rows
from serve_app.kit.compiled import compiled, reads, writes
from serve_app.kit.gaps import Gaps
from serve_app.kit.postings import Entries, new_lists, post, unpost
from serve_app.language.readings import MAX_COUNT, Bag
from serve_app.search.picking import EXCLUDED, greatest

K1 = 0.6
B = 0.2
MAX_QUERY_TERMS = 64
SCAN_ENTRIES = 4096
"""A query reads its rarest terms' lists in full, up to this. Commoner terms score the shortlist only."""

# An entry is a row, then its term's frequency.
COUNT_BITS = MAX_COUNT.bit_length()

EntryArray = NDArray[np.uint32]
_NO_ROWS, _NO_SCORES, _NO_MASK = np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.bool_)


class KeywordIndex:
    def __init__(self) -> None:
        self.lists: defaultdict[str, Entries] = new_lists()
        self.lengths = array("f")
        self.passages = 0
        self.total_length = 0
        self.ram_bytes = 0
        # Kept, since the text may have been read by a release that would find other terms in it.
        self._terms: list[str] = []

    def add(self, rows: list[int], bags: list[Bag]) -> None:
        """To rows that were removed, or to the next ones. They ascend."""
        counts, terms = [bag.counts for bag in bags], [bag.terms for bag in bags]
        lengths, reused = [bag.length for bag in bags], bisect_left(rows, len(self.lengths))
        for place in range(reused):
            self.lengths[rows[place]], self._terms[rows[place]] = lengths[place], terms[place]
        self.lengths.extend(lengths[reused:])
        self._terms += terms[reused:]
        entries = (np.array(rows) << COUNT_BITS).repeat(list(map(len, counts))) | np.frombuffer(b"".join(counts), "B")
        self.passages += len(rows)
        self.total_length += sum(lengths)
        self.ram_bytes += sum(map(len, terms))
        self.ram_bytes += post(self.lists, " ".join(terms).split(), entries.tolist(), at_end=not reused)

    def remove(self, row: int, gaps: Gaps | None = None) -> None:
        terms, self._terms[row] = self._terms[row], ""
        self.passages -= 1
        self.total_length -= int(self.lengths[row])
        self.ram_bytes -= len(terms) + sum(
            [unpost(self.lists, term, row << COUNT_BITS, gaps) for term in terms.split()]
        )


def term_weights(containing: Sequence[int], passages: int, uncounted: Sequence[int] = ()) -> dict[int, float]:
    """Each known term's share of a full match, by its place in `containing`, rarest first. `uncounted` add nothing."""

    def idf(count: int) -> float:
        return math.log(1 + (passages - count + 0.5) / (count + 0.5))

    known = sorted([place for place, count in enumerate(containing) if count], key=containing.__getitem__)
    weights = {place: idf(containing[place]) if place not in uncounted else 1e-6 for place in known[:MAX_QUERY_TERMS]}
    # A word that no memory holds counts against all of them, as the rarest word would.
    ideal = sum(weights.values()) + min(len(containing) - len(known), MAX_QUERY_TERMS) * idf(1)
    return {place: weight / ideal for place, weight in weights.items()}


class KeywordMatch:
    """One query's BM25 scores, where 1 is a passage of average length with each term once."""

    def __init__(self, lists: list[tuple[EntryArray, float]], lengths: Floats, mean_length: float) -> None:
        """`lists` has each term's entries and weight, rarest first."""
        self._lists = lists
        self._lengths = lengths
        self._per_length = K1 * B / (mean_length or 1)

    def shortlist(self, allowed: Mask | None, count: int) -> Rows:
        rows, scores, budget = _NO_ROWS, _NO_SCORES, SCAN_ENTRIES
        for entries, weight in self._lists:
            if (budget := budget - len(entries)) < 0:
                break
            rows, scores = _merge(rows, scores, entries, weight, self._lengths, self._per_length)
        return (
            rows.take(greatest(_packed(rows, scores, _NO_MASK if allowed is None else allowed), count))
            if len(rows)
            else rows
        )

    def by_term(self, rows: Rows) -> Floats:
        """Each row's score from each term, in the order of the lists."""
        scores = np.zeros((len(rows), len(self._lists)), np.float32)
        for term, (entries, weight) in enumerate(self._lists):
            _score_term(scores, term, rows, entries, weight, self._lengths, self._per_length)
        return scores


@compiled("int64", "float32", "float64")
def _saturation(entry: int, length: float, per_length: float) -> float:
    count: int = entry & MAX_COUNT
    return count * (K1 + 1) / (count + length * per_length + K1 * (1 - B))


@compiled(reads("int64"), reads("float32"), reads("uint32"), "float64", reads("float32"), "float64")
def _merge(
    rows: Rows, scores: Floats, entries: EntryArray, weight: float, lengths: Floats, per_length: float
) -> tuple[Rows, Floats]:
    room = len(rows) + len(entries)
    all_rows, all_scores, old, size = np.empty(room, np.int64), np.empty(room, np.float32), 0, 0
    for entry in entries:
        row = np.int64(entry) >> COUNT_BITS
        score = weight * _saturation(entry, lengths[row], per_length)
        while old < len(rows) and rows[old] < row:
            all_rows[size], all_scores[size] = rows[old], scores[old]
            old, size = old + 1, size + 1
        if old < len(rows) and rows[old] == row:
            old, score = old + 1, score + scores[old]
        all_rows[size], all_scores[size] = row, score
        size += 1
    for rest in range(old, len(rows)):
        all_rows[size], all_scores[size] = rows[rest], scores[rest]
        size += 1
    return all_rows[:size], all_scores[:size]


@compiled(reads("int64"), reads("float32"), reads("boolean"))
def _packed(rows: Rows, scores: Floats, allowed: Mask) -> Packed:
    packed = np.empty(len(rows), np.int16)
    for place in range(len(rows)):
        packed[place] = scores[place] * PACKED_ONE / (K1 + 1) if not len(allowed) or allowed[rows[place]] else EXCLUDED
    return packed


@compiled(writes("float32", 2), "int64", reads("int64"), reads("uint32"), "float64", reads("float32"), "float64")
def _score_term(
    scores: Floats, term: int, rows: Rows, entries: EntryArray, weight: float, lengths: Floats, per_length: float
) -> None:
    # All the bisections go in step, so that the processor overlaps their reads.
    lows, span = np.zeros(len(rows), np.int64), len(entries)
    while span > 1:
        half = span // 2
        for place in range(len(rows)):
            lows[place] += half * (np.int64(entries[lows[place] + half]) >> COUNT_BITS <= rows[place])
        span -= half
    for place in range(len(rows) if len(entries) else 0):
        entry = entries[lows[place]]
        if np.int64(entry) >> COUNT_BITS == rows[place]:
            scores[place, term] = weight * _saturation(entry, lengths[rows[place]], per_length)
