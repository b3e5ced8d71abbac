"""Rebuilds a bank from Postgres, from its stored vectors."""

import asyncio
from collections.abc import Callable
from functools import partial
from uuid import UUID

import numpy as np

from serve_app.crypto.vault import Vault
from serve_app.encoding.model import PreparedModel
from serve_app.encoding.vectors import Passages
from serve_app.kit.pacing import in_slices, paced
from serve_app.kit.tasks import Turns, spawn
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of
from serve_app.records.memory import Memory, Scope
from serve_app.records.repository import PAGE_ROWS, MemoryRepository
from serve_app.records.rows import SealedMemory
from serve_app.search.gpu_support import require_faiss_gpu
from serve_app.search.index import SearchIndex
from serve_app.search.vector_store import VectorStore
from serve_app.shard.bank import Bank

PAGES_AT_ONCE = 3
"""Of one tenant."""
ROWS_AT_ONCE = 64


class BankLoader:
    def __init__(
        self, repository: MemoryRepository, vault: Vault, model: PreparedModel, approximate_rows: int | None
    ) -> None:
        self._repository = repository
        self._vault = vault
        self._model = model
        self._new_store = _store_maker(model, approximate_rows)
        # Loads take turns page by page, so that a small bank never waits for large ones to finish.
        self._turns: Turns[int] = Turns(PAGES_AT_ONCE)

    async def load(
        self, scope: Scope, epoch: int, on_growth: Callable[[Bank], None], free_gpu_memory: Callable[[], bool]
    ) -> Bank:
        bank_id, turns = bank_id_of(self._vault, scope), self._turns.of(scope.tenant_id)
        async with turns:
            stored = await self._repository.read_bank(scope.tenant_id, bank_id)
        tenant = self._vault.tenant_sealer(scope.tenant_id, stored.wrapped_tenant_key)
        envelope = Envelope(tenant, bank_id, stored.wrapped_key)
        index = SearchIndex(scope.user_id, self._new_store(stored.size, free_gpu_memory))
        bank = Bank(scope, scope.partition, bank_id, epoch, stored.version, envelope, index)
        fetching = spawn(self._page(bank_id, None, turns)) if stored.version else None
        while fetching:
            page = await fetching
            # Postgres fetches the next while this one is indexed.
            fetching = spawn(self._page(bank_id, page[-1], turns)) if len(page) == PAGE_ROWS else None
            on_growth(bank)
            async with turns:
                async for rows in paced(in_slices(page, ROWS_AT_ONCE)):
                    index.add([self._open(bank, row) for row in rows])
        # Now, since slow searches of an untidied bank would leave no time for it.
        async for _ in paced(iter(bank.index.vectors.needs_tidying, False)):
            await bank.index.vectors.tidy()
        return bank

    async def _page(self, bank_id: UUID, after: SealedMemory | None, turns: asyncio.Semaphore) -> list[SealedMemory]:
        async with turns:
            return await self._repository.read_page(bank_id, after)

    def _open(self, bank: Bank, row: SealedMemory) -> tuple[Memory, Passages]:
        memory, passages = bank.envelope.open(row), bank.envelope.open_vectors(row)
        manifest = self._model.manifest
        if row.encoder != manifest.encoder_id:
            bank.outdated.add(memory.id)
            passages = Passages(passages.spans, np.zeros((len(passages.spans), manifest.dimension), np.int16))
        elif passages.words is None:
            bank.outdated.add(memory.id)
        return memory, passages


def _store_maker(
    model: PreparedModel, approximate_rows: int | None
) -> Callable[[int, Callable[[], bool]], VectorStore]:
    if approximate_rows:
        require_faiss_gpu(model.device)
    # Imported here, so that a shard loads either faiss or torch.
    if model.device == "cpu":
        from serve_app.search.cpu_vectors import CpuVectors

        return lambda rows, _: CpuVectors(model.manifest.dimension, rows)

    import torch

    from serve_app.search.gpu_vectors import GpuVectors

    return partial(GpuVectors, model.manifest.dimension, torch.device("cuda"), approximate_rows=approximate_rows)
