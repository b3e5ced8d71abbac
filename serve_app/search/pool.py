"""Searches one bank, or several as one: their rows are numbered in a single run."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from serve_app.encoding.vectors import EncodedQuery
from serve_app.filters.evaluator import Evaluator, condition_for
from serve_app.filters.grammar import View
from serve_app.kit.arrays import Mask, Rows
from serve_app.kit.pacing import paced
from serve_app.kit.postings import pooled
from serve_app.language.periods import Days
from serve_app.messages.census import Census
from serve_app.ranking.cues import COLUMNS, HEAD
from serve_app.ranking.matching import EXACT_TERM, NAME_TERM, PLAIN_TERM, SCRIPT_TERM, focus
from serve_app.ranking.priors import said_around
from serve_app.ranking.queries import Query
from serve_app.records.memory import Hit
from serve_app.search.hits import hits_of
from serve_app.search.index import SearchIndex
from serve_app.search.keywords import COUNT_BITS, EntryArray, KeywordMatch, term_weights
from serve_app.search.ranker import Evidence, Ranked, rank

SHORTLIST_ROWS = 64
"""Rows that meaning and keywords each propose. Fixed, so that the order does not depend on `top_k`."""
MAX_SCORES_AT_ONCE = 2**24


class Question(NamedTuple):
    query: Query
    encoded: EncodedQuery
    view: View
    top_k: int
    explain: bool = False


class Pool:
    """No index may change while its pool is in use."""

    def __init__(self, indexes: Sequence[SearchIndex]) -> None:
        self._indexes = indexes
        self._keywords = [index.keywords for index in indexes]
        self._starts = list(accumulate([len(keywords.lengths) for keywords in self._keywords], initial=0))
        self._passages = sum([keywords.passages for keywords in self._keywords])

    async def census(self, terms: list[str]) -> Census:
        containing = list(map(len, await self._lists_of(terms)))
        return Census(self._passages, self._total_length(), containing, self._vector_sum().tolist())

    async def search(self, questions: list[Question], census: Census | None = None) -> list[list[Hit]]:
        """Give the `census` of all the banks in a search, if these are only some of them."""
        if not self._passages:
            return [[] for _ in questions]
        answers, at_once = [], max(1, MAX_SCORES_AT_ONCE // self._starts[-1])
        for start in range(0, len(questions), at_once):
            batch = questions[start : start + at_once]
            async for question, ranked in paced(zip(batch, await self.rank(batch, census), strict=True)):
                answers.append(await self._enough_hits(question, ranked, census))
        return answers

    async def rank(self, questions: list[Question], census: Census | None, depth: int = SHORTLIST_ROWS) -> list[Ranked]:
        passages = census.passages if census else self._passages
        mean_length = (census.total_length if census else self._total_length()) / max(passages, 1)
        vector_sum = np.array(census.vector_sum) if census else self._vector_sum()
        first, *others = [index.vectors for index in self._indexes]
        scan = first.scan([focus(question.encoded.vector, vector_sum, passages) for question in questions], others)

        table = _joined([index.table for index in self._indexes], np.int32).reshape(-1, COLUMNS)
        lengths, evidence = _joined([keywords.lengths for keywords in self._keywords], np.float32), []
        async for query, encoded, view, _, _ in paced(questions):
            allowed, lists = await self._allowed_rows(view, table), await self._lists_of(query.terms)
            names = [place for place, term in enumerate(query.terms) if term in query.name_terms]
            weights = term_weights(census.containing if census else list(map(len, lists)), passages, names)
            match = KeywordMatch([(lists[place], weight) for place, weight in weights.items()], lengths, mean_length)
            parts = np.array([_part_of(query, query.terms[place]) for place in weights], np.int64)
            shortlists = match.shortlist(allowed, depth), query.days and self._said_around(query.days, allowed)
            evidence.append(Evidence(query, encoded.words, allowed, depth, match, parts, *shortlists))
        return [rank(*pair, table, self._words_at) async for pair in paced(zip(evidence, await scan(), strict=True))]

    async def _enough_hits(self, question: Question, ranked: Ranked, census: Census | None) -> list[Hit]:
        hits, depth = hits_of(ranked, question.query, question.top_k, question.explain, self._locate), SHORTLIST_ROWS
        while len(hits) < question.top_k and depth <= len(ranked.rows) and depth < self._passages:
            # More are wanted than the shortlist held. Those that it did hold keep their places.
            depth = max(4 * depth, question.top_k)
            [ranked] = await self.rank([question], census, depth)
            held = {hit.memory.id for hit in hits}
            for hit in hits_of(ranked, question.query, question.top_k, question.explain, self._locate):
                if hit.memory.id not in held:
                    hit.strength = min(hit.strength, hits[-1].strength - 1e-4) if hits else hit.strength
                    hits.append(hit)
        return hits[: question.top_k]

    def _locate(self, row: int) -> tuple[SearchIndex, int]:
        bank = bisect_right(self._starts, row) - 1
        return self._indexes[bank], row - self._starts[bank]

    def _words_at(self, rows: Rows) -> list[bytes]:
        if len(self._indexes) == 1:
            return list(map(self._indexes[0].words.__getitem__, rows.tolist()))
        return [index.words[row] for index, row in map(self._locate, rows.tolist())]

    async def _allowed_rows(self, view: View, table: NDArray[np.int32]) -> Mask | None:
        """`None` stands for all rows."""
        fields, has_gaps = [index.fields for index in self._indexes], self._passages < len(table)
        alive = _joined([index.alive for index in self._indexes], np.bool_) if has_gaps else None
        condition = condition_for(view, fields)
        if condition is None:
            return alive
        selected = await Evaluator(fields, self._starts).select(condition)
        if self._passages > sum([len(each.rows_by_id) for each in fields]):
            [followers] = _joined([index.follows for index in self._indexes], np.bool_).nonzero()
            selected = selected.copy()
            selected[followers] = selected[followers + table[followers, HEAD]]
        return selected if alive is None else selected & alive

    def _said_around(self, days: Days, allowed: Mask | None) -> Mask:
        near = said_around(_joined([index.days for index in self._indexes], np.int32), *days)
        return near if allowed is None else near & allowed

    async def _lists_of(self, terms: list[str]) -> list[EntryArray]:
        if len(self._keywords) == 1:
            vocabulary = self._keywords[0].lists
            return [np.frombuffer(vocabulary.get(term, b""), np.uint32) for term in terms]
        vocabularies = [keywords.lists for keywords in self._keywords]
        offsets = np.array([start << COUNT_BITS for start in self._starts[:-1]], np.uint32)
        return [pooled(list(map(dict.get, vocabularies, repeat(term))), offsets) async for term in paced(terms)]

    def _total_length(self) -> int:
        return sum([keywords.total_length for keywords in self._keywords])

    def _vector_sum(self) -> NDArray[np.float64]:
        first, *others = [index.vector_sum for index in self._indexes]
        return _joined([first, *others], np.float64).reshape(-1, len(first)).sum(axis=0) if others else first


def _part_of(query: Query, term: str) -> int:
    if term in query.name_terms:
        return NAME_TERM
    # Terms have lost their accents, so the rest are in other scripts than the Latin.
    return EXACT_TERM if term in query.exact_terms else PLAIN_TERM if term.isascii() else SCRIPT_TERM


def _joined(buffers: Sequence[Iterable[Any]], dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(buffers[0] if len(buffers) == 1 else b"".join(buffers), dtype)  # type: ignore
