"""BM25 over a bank's passages, kept exact through every add and removal."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats, Mask, Rows, largest, with_room
from serve_app.search.postings import Entries, joined, post, unpost

K1 = 0.6
B = 0.2
MAX_QUERY_TERMS = 64
SCAN_ENTRIES = 4096
"""A query reads its rarest terms' lists in full, up to this. Commoner terms score the shortlist only."""

# An entry is a row, then four bits of term frequency.
_COUNT_BITS = 4
MAX_COUNT = 2**_COUNT_BITS - 1


def idf(passages: int, containing: int) -> float:
    return math.log(1 + (passages - containing + 0.5) / (containing + 0.5))


class KeywordIndex:
    def __init__(self) -> None:
        self._lists: dict[str, Entries] = {}
        self._lengths: Floats = np.zeros(0, np.float32)
        self._passages = 0
        self._total_length = 0
        self.ram_bytes = 0

    def add(self, row: int, terms: list[str]) -> None:
        self._lengths = with_room(self._lengths, row + 1)
        self._lengths[row] = len(terms)
        self._passages += 1
        self._total_length += len(terms)
        self.ram_bytes += sum([post(self._lists, term, entry) for term, entry in _entries(row, terms)])

    def remove(self, row: int, terms: list[str]) -> None:
        self._passages -= 1
        self._total_length -= len(terms)
        self.ram_bytes -= sum([unpost(self._lists, term, entry) for term, entry in _entries(row, terms)])

    def match(self, terms: list[str]) -> "KeywordMatch":
        """Valid until the index next changes."""
        distinct = dict.fromkeys(terms)
        known = sorted(filter(None, map(self._lists.get, distinct)), key=len)
        lists = known[:MAX_QUERY_TERMS]
        weights = [idf(self._passages, len(entries)) for entries in lists]
        # A word that no memory holds counts against all of them, as the rarest word would.
        ideal = sum(weights) + min(len(distinct) - len(known), MAX_QUERY_TERMS) * idf(self._passages, 1)
        mean_length = self._total_length / self._passages if lists else 1
        return KeywordMatch(lists, [weight / ideal for weight in weights], self._lengths, mean_length)


class KeywordMatch:
    """One query's BM25 scores, where 1 is a passage of average length with each term once."""

    def __init__(self, lists: list[Entries], weights: list[float], lengths: Floats, mean_length: float) -> None:
        self._lengths = lengths
        self._per_length = K1 * B / mean_length
        scanned, budget = 0, SCAN_ENTRIES
        while scanned < len(lists) and (budget := budget - len(lists[scanned])) >= 0:
            scanned += 1
        self._common = list(zip(lists[scanned:], weights[scanned:], strict=True))
        entries = joined(lists[:scanned])
        self._rows: Rows = (entries >> _COUNT_BITS).astype(np.int64)
        self._scores = self._saturation(entries)
        self._scores *= np.array(weights[:scanned], np.float32).repeat(list(map(len, lists[:scanned])))
        if scanned > 1:
            # Each list is sorted, so a stable sort only has to merge them.
            order = self._rows.argsort(kind="stable")
            rows = self._rows.take(order)
            starts = np.concatenate([[True], rows[1:] != rows[:-1]]).nonzero()[0]
            self._rows, self._scores = rows.take(starts), np.add.reduceat(self._scores.take(order), starts)

    def shortlist(self, allowed: Mask | None, count: int) -> Rows:
        rows, scores = self._rows, self._scores
        if allowed is not None:
            kept = allowed[rows]
            rows, scores = rows[kept], scores[kept]
        return rows[largest(scores, count)]

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        scores = np.zeros(len(rows))
        if len(self._rows):
            places = self._rows.searchsorted(rows)
            scores += self._scores.take(places, mode="clip") * (self._rows.take(places, mode="clip") == rows)
        if self._common:
            firsts = (rows << _COUNT_BITS).astype(np.uint32)
            views = [np.frombuffer(entries, np.uint32) for entries, _ in self._common]
            nearest = np.array([view.take(view.searchsorted(firsts), mode="clip") for view in views])
            found = self._saturation(nearest) * ((nearest >> _COUNT_BITS) == rows)
            scores += np.array([weight for _, weight in self._common]) @ found
        return scores

    def _saturation(self, entries: NDArray[np.uint32]) -> Floats:
        counts = (entries & MAX_COUNT).astype(np.float32)
        damping = self._lengths.take(entries >> _COUNT_BITS) * self._per_length + K1 * (1 - B)
        saturation: Floats = counts * (K1 + 1) / (counts + damping)
        return saturation


def _entries(row: int, terms: list[str]) -> Iterator[tuple[str, int]]:
    first = row << _COUNT_BITS
    return ((term, first | min(count, MAX_COUNT)) for term, count in Counter(terms).items())
