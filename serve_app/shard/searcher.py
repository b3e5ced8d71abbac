"""Answers searches and filtered lists. Searches that reach one bank together share a pass over its vectors."""

from collections.abc import Awaitable, Callable, Container
from typing import TypeVar

import numpy as np

from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.encoding.vectors import EncodedQuery
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.grammar import View
from serve_app.kit.batching import Batcher
from serve_app.kit.origin import timed
from serve_app.kit.times import as_datetime, now_us
from serve_app.messages.banks import Asked, BankRef, Newest, Search, SearchAcross, SentQuery, Survey
from serve_app.messages.census import Census, combined
from serve_app.ranking.queries import Query, read_query
from serve_app.records.memory import Hit, Position, best_first
from serve_app.search.index import SearchIndex
from serve_app.search.pool import Pool, Question
from serve_app.shard.bank import Bank, reading
from serve_app.shard.cache import BankCache
from serve_app.shard.touring import groups_of, tour

Found = TypeVar("Found")
MAX_BATCH = 64


class Searcher:
    def __init__(self, cache: BankCache, encoder: EncodingDispatcher) -> None:
        self._cache = cache
        self._encoder = encoder
        self._by_bank: Batcher[Bank, Question, list[Hit]] = Batcher(self._search_bank, MAX_BATCH)

    async def search(self, request: Search) -> list[Hit]:
        bank = await self._cache.acquire(request.scope)
        try:
            hits = []
            if len(bank.index):
                query = _read_query(request.asked, bank.index.threads.names)
                encoded = await timed("encode", self._encoder.query(query.meaning, request.scope.tenant_id))
                question = _question(request.asked, query, encoded, request.view)
                hits = await timed("search", self._by_bank.submit(bank, question))
            self._cache.confirm(bank)
            return hits
        finally:
            self._cache.release(bank)

    async def encode(self, query: str, tenant_id: int) -> SentQuery:
        vector, words = await timed("encode", self._encoder.query(query, tenant_id))
        return SentQuery(self._encoder.encoder_id, vector.astype("<f4").tobytes(), words.tobytes(), words.shape[1])

    async def survey(self, request: Survey) -> Census:
        terms = _read_query(Asked(request.query, 0)).terms

        async def count(indexes: list[SearchIndex]) -> Census:
            return await Pool(indexes).census(terms)

        return combined(await self._read(groups_of(request.banks, self._cache), count))

    async def search_across(self, request: SearchAcross) -> list[Hit]:
        census, groups = request.census, groups_of(request.banks, self._cache)
        if census is None and len(groups) > 1:
            census = await self.survey(Survey(request.banks, request.asked.query))
        asked, sent = request.asked, request.encoded
        if sent.encoder_id != self._encoder.encoder_id:
            sent = await self.encode(asked.query, request.banks[0].scope.tenant_id)
        words = np.frombuffer(sent.words, np.uint8).reshape(-1, sent.bytes_per_word)
        question = _question(
            asked, _read_query(asked), EncodedQuery(np.frombuffer(sent.vector, "<f4"), words), request.view
        )
        best: list[Hit] = []

        async def search(indexes: list[SearchIndex]) -> None:
            [hits] = await timed("search", Pool(indexes).search([question], census))
            best[:] = sorted(best + hits, key=best_first)[: asked.top_k]

        await self._read(groups, search)
        return best

    async def newest(self, request: Newest) -> tuple[int, list[Position]]:
        first: list[Position] = []

        async def list_(indexes: list[SearchIndex]) -> int:
            evaluator = Evaluator([index.fields for index in indexes])
            total, positions = await evaluator.newest(request.view, request.count, request.before)
            first[:] = sorted(first + positions, reverse=True)[: request.count]
            return total

        return sum(await self._read(groups_of(request.banks, self._cache), list_)), first

    async def _read(
        self, groups: list[list[BankRef]], work: Callable[[list[SearchIndex]], Awaitable[Found]]
    ) -> list[Found]:
        async def visit(group: list[Bank]) -> Found:
            async with reading(group):
                found = await work([bank.index for bank in group])
            self._cache.confirm(*group)
            return found

        return await tour(self._cache, groups, visit)

    async def _search_bank(self, bank: Bank, questions: list[Question]) -> list[list[Hit]]:
        async with bank.index_lock:
            return await Pool([bank.index]).search(questions)


def _read_query(asked: Asked, names: Container[str] = ()) -> Query:
    return read_query(
        asked.query, as_datetime(now_us() if asked.reference_us is None else asked.reference_us).date(), names
    )


def _question(asked: Asked, query: Query, encoded: EncodedQuery, view: View) -> Question:
    return Question(query, encoded, view, asked.top_k, asked.explain)
