"""Rebuilds a bank from Postgres, from its stored vectors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from serve_app.crypto.vault import Vault
from serve_app.encoding.model import PreparedModel
from serve_app.encoding.vectors import Passages
from serve_app.kit.pacing import paced
from serve_app.memories.records import Scope
from serve_app.memories.repository import MemoryRepository
from serve_app.search.index import SearchIndex
from serve_app.search.vector_store import VectorStore
from serve_app.shard.bank import Bank
from serve_app.shard.envelope import Envelope
from serve_app.shard.identity import bank_id_of


class BankLoader:
    def __init__(self, repository: MemoryRepository, vault: Vault, model: PreparedModel) -> None:
        self._repository = repository
        self._vault = vault
        self._model = model
        self._new_store = _store_maker(model)

    async def load(self, scope: Scope, epoch: int, on_growth: Callable[[Bank], None]) -> Bank:
        bank_id = bank_id_of(self._vault, scope)
        stored = await self._repository.read_bank(scope.tenant_id, bank_id)
        tenant = self._vault.tenant_sealer(scope.tenant_id, stored.wrapped_tenant_key)
        envelope = Envelope(tenant, bank_id, stored.wrapped_key)
        bank = Bank(scope, bank_id, epoch, stored.version, envelope, SearchIndex(scope.user_id, self._new_store()))
        if not stored.version:
            return bank
        manifest = self._model.manifest
        async for page in self._repository.read_memories(bank_id):
            async for row in paced(page):
                memory, passages = envelope.open(row)
                if row.encoder != manifest.encoder_id:
                    bank.outdated.add(memory.id)
                    passages = Passages(passages.spans, np.zeros((len(passages.spans), manifest.dimension), np.int16))
                bank.index.add(memory, passages)
            on_growth(bank)
        return bank


def _store_maker(model: PreparedModel) -> Callable[[], VectorStore]:
    # Imported here, so that a shard loads either faiss or torch.
    if model.device == "cpu":
        from serve_app.search.cpu_vectors import CpuVectors

        return partial(CpuVectors, model.manifest.dimension)

    import torch

    from serve_app.search.gpu_vectors import GpuVectors

    return partial(GpuVectors, model.manifest.dimension, torch.device("cuda"))
