"""Gets a write ready without locking anything: loads its banks and encodes its new texts."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from serve_app.crypto.vault import Vault
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.kit.pacing import paced
from serve_app.memories.records import Scope
from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache
from serve_app.shard.draft import Step
from serve_app.shard.identity import memory_id_of
from serve_app.shard.messages import Add, Change
from serve_app.shard.writer import Job


class Stager:
    def __init__(self, cache: BankCache, encoder: EncodingDispatcher, vault: Vault) -> None:
        self._cache = cache
        self._encoder = encoder
        self._vault = vault

    @asynccontextmanager
    async def stage(self, changes: list[Change]) -> AsyncIterator[Job]:
        started_at = time.perf_counter()
        banks: dict[Scope, Bank] = {}
        try:
            steps, new_texts = [], {}
            async for change in paced(changes):
                if change.scope not in banks:
                    banks[change.scope] = await self._cache.acquire(change.scope)
                bank = banks[change.scope]
                memory_id = memory_id_of(self._vault, change) if isinstance(change, Add) else change.memory_id
                if isinstance(change, Add) and bank.index.get(memory_id) is None:
                    new_texts[memory_id] = change.text
                steps.append(Step(bank, memory_id, change))
            encoded = dict(zip(new_texts, await self._encoder.documents(list(new_texts.values())), strict=True))
            yield Job([step._replace(passages=encoded.get(step.memory_id)) for step in steps], started_at)
        finally:
            for bank in banks.values():
                self._cache.release(bank)
