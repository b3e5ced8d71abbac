"""Answers lists and gets from a bank that is in memory anyway, and leaves the rest to Postgres. It loads no bank."""

from contextlib import suppress

from serve_app.archive.service import Archive
from serve_app.errors import TryAgain
from serve_app.filters.evaluator import Evaluator
from serve_app.messages.banks import Fetch, Locate, Page, ReadPage
from serve_app.records.memory import Record
from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache
from serve_app.shard.writer import Writer

MAX_SCANNED_MEMORIES = 16_384
"""For a list with no filter. In a larger bank, Postgres's index by time finds a page sooner."""


class Lookups:
    def __init__(self, cache: BankCache, writer: Writer, archive: Archive) -> None:
        self._cache = cache
        self._writer = writer
        self._archive = archive

    async def answer(self, request: Fetch | Locate | ReadPage) -> object:
        # Ids are unique in a tenant, so what its default project has is nowhere else.
        scope = request.reach.scope()
        # During a write, Postgres may be ahead of the bank, and another user's list may have shown part of that batch.
        is_current = request.reach.user_id is not None and not self._writer.is_writing(scope)
        if is_current and (bank := self._cache.pin(scope, scope.partition)):
            try:
                async with bank.index_lock:
                    found = await _page(bank, request) if isinstance(request, ReadPage) else _by_ids(bank, request)
                with suppress(TryAgain):
                    self._cache.confirm(bank)
                    if found:
                        return found
            finally:
                self._cache.release(bank)
        return await self._archive.answer(request)


def _by_ids(bank: Bank, request: Fetch | Locate) -> object:
    """`None` unless the bank has them all."""
    memories = list(filter(None, map(bank.index.get, request.memory_ids)))
    if len(memories) < len(request.memory_ids):
        return None
    if isinstance(request, Locate):
        return dict.fromkeys(request.memory_ids, bank.scope)
    return [Record(bank.scope, memory) for memory in memories]


async def _page(bank: Bank, request: ReadPage) -> list[Page]:
    if request.view.is_by_time_alone() and len(bank.index) > MAX_SCANNED_MEMORIES:
        return []
    end = request.offset + request.limit
    total, positions = await Evaluator([bank.index.fields]).newest(request.view, end + 1, request.before)
    memories = filter(None, [bank.index.get(memory_id) for _, memory_id in positions[request.offset : end]])
    records = [Record(bank.scope, memory) for memory in memories]
    return [Page(total, records, positions[end - 1] if positions[end:] else None)]
