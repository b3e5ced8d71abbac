"""Searches one bank, or several as one: their rows are numbered in a single run."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from serve_app.filters.evaluator import Evaluator, condition_for
from serve_app.filters.grammar import View
from serve_app.kit.arrays import PACKED_ONE, Floats, Mask
from serve_app.kit.pacing import paced
from serve_app.memories.records import Hit, best_first
from serve_app.search.census import Census
from serve_app.search.index import SearchIndex
from serve_app.search.keywords import COUNT_BITS, EntryArray, KeywordMatch, term_weights
from serve_app.search.postings import pooled
from serve_app.search.ranking import Doubles, focus, fuse
from serve_app.search.vector_store import Nearest, Probe

SHORTLIST_ROWS = 128
"""Rows that meaning and keywords each propose. Fixed, so that the order does not depend on `top_k`."""
MAX_SCORES_AT_ONCE = 2**24


class Question(NamedTuple):
    vector: Floats
    terms: list[str]
    """Distinct."""
    view: View
    top_k: int


class Pool:
    """No index may change while its pool is in use."""

    def __init__(self, indexes: Sequence[SearchIndex]) -> None:
        self._indexes = indexes
        self._keywords = [index.keywords for index in indexes]
        self._starts = list(accumulate([len(keywords.lengths) for keywords in self._keywords], initial=0))
        self._passages = sum([keywords.passages for keywords in self._keywords])
        self._weights = _joined([index.weights for index in indexes], np.float32)

    async def _allowed_rows(self, view: View) -> Mask | None:
        """`None` stands for all rows."""
        fields = [index.fields for index in self._indexes]
        alive = self._weights > 0 if self._passages < self._starts[-1] else None
        condition = condition_for(view, fields)
        if condition is None:
            return alive
        selected = await Evaluator(fields, self._starts).select(condition)
        if self._passages > sum([len(each.rows_by_id) for each in fields]):
            offsets = np.array(self._starts[:-1], np.uint32)
            selected = selected.take(pooled([index.first_row_of for index in self._indexes], offsets))
        return selected if alive is None else selected & alive

    async def census(self, terms: list[str]) -> Census:
        containing = list(map(len, await self._lists_of(terms)))
        return Census(self._passages, self._total_length(), containing, self._vector_sum().tolist())

    async def search(self, questions: list[Question], census: Census | None = None, depth: int = 0) -> list[list[Hit]]:
        """Give the `census` of all the banks in a search, if these are only some of them."""
        if not self._passages:
            return [[] for _ in questions]
        if len(questions) > (most := max(1, MAX_SCORES_AT_ONCE // self._starts[-1])):
            return [*await self.search(questions[:most], census), *await self.search(questions[most:], census)]
        depths = [depth or max(SHORTLIST_ROWS, question.top_k) for question in questions]
        passages = census.passages if census else self._passages
        mean_length = (census.total_length if census else self._total_length()) / max(passages, 1)
        vector_sum = np.array(census.vector_sum) if census else self._vector_sum()
        first, *others = [index.vectors for index in self._indexes]
        scan = first.scan([focus(question.vector, vector_sum, passages) for question in questions], others)

        matches, probes, lengths = [], [], _joined([keywords.lengths for keywords in self._keywords], np.float32)
        for (_, terms, view, _), depth in zip(questions, depths, strict=True):
            allowed, lists = await self._allowed_rows(view), await self._lists_of(terms)
            weights = term_weights(census.containing if census else list(map(len, lists)), passages)
            weighted = [(lists[place], weight) for place, weight in weights.items() if len(lists[place])]
            matches.append(KeywordMatch(weighted, lengths, mean_length))
            probes.append(Probe(allowed, matches[-1].shortlist(allowed, depth), depth))

        answers = []
        for question, match, found, depth in zip(questions, matches, await scan(probes), depths, strict=True):
            hits = self._rank(match, found, question.top_k)
            if len(hits) < question.top_k and depth <= len(found[0]) and depth < self._passages:
                # The passages of a few long memories filled the shortlist.
                [hits] = await self.search([question], census, depth * 4)
            answers.append(hits)
        return answers

    async def _lists_of(self, terms: list[str]) -> list[EntryArray]:
        if len(self._keywords) == 1:
            vocabulary = self._keywords[0].lists
            return [np.frombuffer(vocabulary.get(term, b""), np.uint32) for term in terms]
        vocabularies = [keywords.lists for keywords in self._keywords]
        offsets = np.array([start << COUNT_BITS for start in self._starts[:-1]], np.uint32)
        return [pooled(list(map(dict.get, vocabularies, repeat(term))), offsets) async for term in paced(terms)]

    def _rank(self, match: KeywordMatch, found: Nearest, top_k: int) -> list[Hit]:
        rows, cosines = found
        keyword_scores = match.scores(rows)
        scores = fuse(cosines, keyword_scores, self._weights.take(rows))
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

    def _total_length(self) -> int:
        return sum([keywords.total_length for keywords in self._keywords])

    def _vector_sum(self) -> Doubles:
        first, *others = [index.vector_sum for index in self._indexes]
        return _joined([first, *others], np.float64).reshape(-1, len(first)).sum(axis=0) if others else first


def _joined(buffers: Sequence[Iterable[Any]], dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(buffers[0] if len(buffers) == 1 else b"".join(buffers), dtype)  # type: ignore
