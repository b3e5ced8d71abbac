"""Answers searches. Those that reach one bank together share a pass over its vectors."""

from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.kit.arrays import Floats
from serve_app.kit.batching import Batcher
from serve_app.memories.records import Hit
from serve_app.search.index import Question
from serve_app.search.terms import terms_of
from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache
from serve_app.shard.messages import Search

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

    async def _search_bank(self, bank: Bank, requests: list[tuple[Search, Floats]]) -> list[list[Hit]]:
        index = bank.index
        async with bank.index_lock:
            questions = [
                Question(
                    vector,
                    terms_of(request.query),
                    await index.allowed_rows(request.condition),
                    request.top_k,
                )
                for request, vector in requests
            ]
            return index.search(questions)
