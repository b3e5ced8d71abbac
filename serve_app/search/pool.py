"""Searches one bank, or several as one: their rows are numbered in a single run."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from serve_app.filters.evaluator import Evaluator
from serve_app.filters.grammar import View
from serve_app.kit.arrays import PACKED_ONE, Floats, Mask
from serve_app.memories.records import Hit, best_first
from serve_app.search.census import Census
from serve_app.search.index import SearchIndex
from serve_app.search.keywords import COUNT_BITS, KeywordMatch, term_weights
from serve_app.search.postings import pooled
from serve_app.search.ranking import Doubles, focus, fuse
from serve_app.search.vector_store import Nearest, Probe

SHORTLIST_ROWS = 128
"""Rows that meaning and keywords each propose. Fixed, so that the order does not depend on `top_k`."""


class Question(NamedTuple):
    vector: Floats
    terms: list[str]
    """Distinct."""
    allowed: Mask | None
    top_k: int


class Pool:
    """No index may change while its pool is in use."""

    def __init__(self, indexes: Sequence[SearchIndex]) -> None:
        self._indexes = indexes
        self._starts = list(accumulate([len(index.weights) for index in indexes], initial=0))
        self._passages = sum([index.keywords.passages for index in indexes])

    async def allowed_rows(self, view: View) -> Mask | None:
        """`None` stands for all rows."""
        evaluator = Evaluator([index.fields for index in self._indexes])
        condition = evaluator.condition_for(view)
        if condition is None:
            return self._weights() > 0 if self._passages < self._starts[-1] else None
        selected = await evaluator.select(condition)
        if self._passages > sum(map(len, self._indexes)):
            offsets = np.array(self._starts[:-1], np.uint32)
            selected = selected.take(pooled([index.first_row_of for index in self._indexes], offsets))
        return selected & (self._weights() > 0) if self._passages < self._starts[-1] else selected

    def census(self, terms: list[str]) -> Census:
        return Census(self._passages, self._total_length(), self._containing(terms), self._vector_sum().tolist())

    def search(self, questions: list[Question], census: Census | None = None, depth: int = 0) -> list[list[Hit]]:
        """Give the `census` of all the banks in a search, if these are only some of them."""
        if not self._passages:
            return [[] for _ in questions]
        depth = depth or max(SHORTLIST_ROWS, *(question.top_k for question in questions))
        passages = census.passages if census else self._passages
        mean_length = (census.total_length if census else self._total_length()) / max(passages, 1)
        vector_sum = np.array(census.vector_sum) if census else self._vector_sum()
        lengths = _joined([index.keywords.lengths for index in self._indexes], np.float32)
        offsets = np.array([start << COUNT_BITS for start in self._starts[:-1]], np.uint32)
        vocabularies = [index.keywords.lists for index in self._indexes]

        matches, probes = [], []
        for vector, terms, allowed, _ in questions:
            weights = term_weights(census.containing if census else self._containing(terms), passages)
            lists = [
                (pooled([vocabulary.get(terms[place]) for vocabulary in vocabularies], offsets), weight)
                for place, weight in weights.items()
            ]
            matches.append(KeywordMatch([entry for entry in lists if len(entry[0])], lengths, mean_length))
            probes.append(Probe(focus(vector, vector_sum, passages), allowed, matches[-1].shortlist(allowed, depth)))

        first, *others = [index.vectors for index in self._indexes]
        answers, row_weights = [], self._weights()
        for question, match, found in zip(questions, matches, first.nearest(probes, depth, others), strict=True):
            hits = self._rank(match, found, row_weights, question.top_k)
            if len(hits) < question.top_k and depth <= len(found[0]) and depth < self._passages:
                # The passages of a few long memories filled the shortlist.
                [hits] = self.search([question], census, depth * 4)
            answers.append(hits)
        return answers

    def _rank(self, match: KeywordMatch, found: Nearest, weights: Floats, top_k: int) -> list[Hit]:
        rows, cosines = found
        keyword_scores = match.scores(rows)
        scores = fuse(cosines, keyword_scores, weights.take(rows))
        hits: dict[str, Hit] = {}
        floor = -1.0
        for place in scores.argsort().tolist()[::-1]:
            if (score := scores.item(place)) < floor:
                break
            row = rows.item(place)
            bank = bisect_right(self._starts, row) - 1
            index = self._indexes[bank]
            memory, span = index.passage_at(row - self._starts[bank])
            if memory.id not in hits:
                meaning = cosines.item(place) / PACKED_ONE
                hits[memory.id] = Hit(index.user_id, memory, score, meaning, keyword_scores.item(place), span)
                if len(hits) == top_k:
                    floor = score
        return sorted(hits.values(), key=best_first)[:top_k]

    def _containing(self, terms: list[str]) -> list[int]:
        vocabularies = [index.keywords.lists for index in self._indexes]
        return [sum([len(vocabulary.get(term, "")) for vocabulary in vocabularies]) for term in terms]

    def _total_length(self) -> int:
        return sum([index.keywords.total_length for index in self._indexes])

    def _vector_sum(self) -> Doubles:
        first, *others = [index.vector_sum for index in self._indexes]
        return _joined([first, *others], np.float64).reshape(-1, len(first)).sum(axis=0) if others else first

    def _weights(self) -> Floats:
        return _joined([index.weights for index in self._indexes], np.float32)


def _joined(buffers: Sequence[Iterable[Any]], dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(buffers[0] if len(buffers) == 1 else b"".join(buffers), dtype)  # type: ignore
