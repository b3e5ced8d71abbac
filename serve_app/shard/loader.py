"""Rebuilds a bank from Postgres, from its stored vectors."""

import asyncio
from collections.abc import Callable
from functools import partial

import numpy as np

from serve_app.crypto.vault import Vault
from serve_app.encoding.model import PreparedModel
from serve_app.encoding.vectors import Passages
from serve_app.kit.pacing import paced
from serve_app.memories.records import Scope
from serve_app.memories.repository import PAGE_ROWS, MemoryRepository
from serve_app.memories.rows import SealedMemory
from serve_app.search.index import SearchIndex
from serve_app.search.vector_store import VectorStore
from serve_app.shard.bank import Bank
from serve_app.shard.envelope import Envelope
from serve_app.shard.identity import bank_id_of

PAGES_AT_ONCE = 3


class BankLoader:
    def __init__(self, repository: MemoryRepository, vault: Vault, model: PreparedModel) -> None:
        self._repository = repository
        self._vault = vault
        self._model = model
        self._new_store = _store_maker(model)
        # Loads take turns page by page, so that a small bank never waits for large ones to finish.
        self._turns = asyncio.Semaphore(PAGES_AT_ONCE)

    async def load(self, scope: Scope, epoch: int, on_growth: Callable[[Bank], None]) -> Bank:
        bank_id = bank_id_of(self._vault, scope)
        async with self._turns:
            stored = await self._repository.read_bank(scope.tenant_id, bank_id)
        tenant = self._vault.tenant_sealer(scope.tenant_id, stored.wrapped_tenant_key)
        envelope = Envelope(tenant, bank_id, stored.wrapped_key)
        index = SearchIndex(scope.user_id, self._new_store())
        bank = Bank(scope, scope.partition, bank_id, epoch, stored.version, envelope, index)
        last, more = None, bool(stored.version)
        while more:
            async with self._turns:
                page = await self._repository.read_page(bank_id, after=last)
                async for last in paced(page):
                    self._index(bank, last)
            on_growth(bank)
            more = len(page) == PAGE_ROWS
        # Now, since slow searches of an untidied bank would leave no time for it.
        async for _ in paced(iter(bank.index.vectors.needs_tidying, False)):
            bank.index.vectors.tidy()
        return bank

    def _index(self, bank: Bank, row: SealedMemory) -> None:
        memory, passages = bank.envelope.open(row), bank.envelope.open_vectors(row)
        manifest = self._model.manifest
        if row.encoder != manifest.encoder_id:
            bank.outdated.add(memory.id)
            passages = Passages(passages.spans, np.zeros((len(passages.spans), manifest.dimension), np.int16))
        elif passages.words is None:
            bank.outdated.add(memory.id)
        bank.index.add(memory, passages)


def _store_maker(model: PreparedModel) -> Callable[[], VectorStore]:
    # Imported here, so that a shard loads either faiss or torch.
    if model.device == "cpu":
        from serve_app.search.cpu_vectors import CpuVectors

        return partial(CpuVectors, model.manifest.dimension)

    import torch

    from serve_app.search.gpu_vectors import GpuVectors

    return partial(GpuVectors, model.manifest.dimension, torch.device("cuda"))
