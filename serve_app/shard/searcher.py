"""Answers searches and filtered lists. Searches that reach one bank together share a pass over its vectors."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.filters.evaluator import Evaluator
from serve_app.kit.arrays import Floats
from serve_app.kit.batching import Batcher
from serve_app.memories.records import Hit, Position, best_first
from serve_app.search.census import Census, combined
from serve_app.search.index import SearchIndex
from serve_app.search.pool import Pool, Question
from serve_app.search.terms import terms_of
from serve_app.shard.bank import Bank, reading
from serve_app.shard.cache import BankCache
from serve_app.shard.messages import BankRef, Newest, Search, SearchAcross, Survey
from serve_app.shard.touring import tour

Found = TypeVar("Found")
MAX_BATCH = 64


class Searcher:
    def __init__(self, cache: BankCache, encoder: EncodingDispatcher) -> None:
        self._cache = cache
        self._encoder = encoder
        self._by_bank: Batcher[Bank, tuple[Search, Floats], list[Hit]] = Batcher(self._search_bank, MAX_BATCH)

    async def search(self, request: Search) -> list[Hit]:
        bank = await self._cache.acquire(request.scope)
        try:
            hits = []
            if len(bank.index):
                hits = await self._by_bank.submit(bank, (request, await self._encoder.query(request.query)))
            self._cache.confirm(bank)
            return hits
        finally:
            self._cache.release(bank)

    async def survey(self, request: Survey) -> Census:
        terms = _distinct_terms(request.query)

        async def count(indexes: list[SearchIndex]) -> Census:
            return Pool(indexes).census(terms)

        return combined(await self._read(request.banks, count))

    async def search_across(self, request: SearchAcross) -> list[Hit]:
        census = request.census or await self.survey(Survey(request.banks, request.query))
        vector, terms = await self._encoder.query(request.query), _distinct_terms(request.query)
        best: list[Hit] = []

        async def search(indexes: list[SearchIndex]) -> None:
            pool = Pool(indexes)
            [hits] = pool.search(
                [Question(vector, terms, await pool.allowed_rows(request.view), request.top_k)], census
            )
            best[:] = sorted(best + hits, key=best_first)[: request.top_k]

        await self._read(request.banks, search)
        return best

    async def newest(self, request: Newest) -> tuple[int, list[Position]]:
        first: list[Position] = []

        async def list_(indexes: list[SearchIndex]) -> int:
            evaluator = Evaluator([index.fields for index in indexes])
            total, positions = await evaluator.newest(request.view, request.count, request.before)
            first[:] = sorted(first + positions, reverse=True)[: request.count]
            return total

        return sum(await self._read(request.banks, list_)), first

    async def _read(self, banks: list[BankRef], work: Callable[[list[SearchIndex]], Awaitable[Found]]) -> list[Found]:
        async def visit(group: list[Bank]) -> Found:
            async with reading(group):
                found = await work([bank.index for bank in group])
            for bank in group:
                self._cache.confirm(bank)
            return found

        return await tour(self._cache, banks, visit)

    async def _search_bank(self, bank: Bank, requests: list[tuple[Search, Floats]]) -> list[list[Hit]]:
        async with bank.index_lock:
            pool = Pool([bank.index])
            questions = [
                Question(vector, _distinct_terms(request.query), await pool.allowed_rows(request.view), request.top_k)
                for request, vector in requests
            ]
            return pool.search(questions)


def _distinct_terms(query: str) -> list[str]:
    return list(dict.fromkeys(terms_of(query)))
