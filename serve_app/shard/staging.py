"""Gets a write ready without locking anything: loads its banks, then encodes and classifies its new texts."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from serve_app.categories.classifier import Classifier
from serve_app.crypto.vault import Vault
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.errors import InvalidRequest
from serve_app.kit.origin import timed
from serve_app.kit.pacing import paced
from serve_app.messages.banks import Write
from serve_app.records.changes import Add, Change, Edit, Restore, Taxonomy
from serve_app.records.identity import memory_id_of, repeats
from serve_app.records.memory import Memory, Scope
from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache
from serve_app.shard.rules import supersedes
from serve_app.shard.steps import Job, Step


class Stager:
    def __init__(self, cache: BankCache, encoder: EncodingDispatcher, vault: Vault) -> None:
        self._cache = cache
        self._encoder = encoder
        self._classifier = Classifier(encoder)
        self._vault = vault

    @asynccontextmanager
    async def stage(self, write: Write) -> AsyncIterator[Job]:
        started_at = time.perf_counter()
        banks: dict[Scope, Bank] = {}
        try:
            steps, texts = [], []
            async for change in paced(write.changes):
                if change.scope not in banks:
                    banks[change.scope] = await self._cache.acquire(change.scope)
                bank = banks[change.scope]
                steps.append(Step(bank, self._id_for(bank, change), change))
                texts.append(_text_to_encode(change, bank.index.get(steps[-1].memory_id)))
            distinct = list(dict.fromkeys(filter(None, texts)))
            passages = await timed("encode", self._encoder.documents(distinct, write.tenant_id)) if distinct else []
            encoded = dict(zip(distinct, passages, strict=True))
            steps = [step._replace(passages=encoded.get(text)) for step, text in zip(steps, texts, strict=True)]
            if write.taxonomies:
                steps = [await self._classified(step, write.taxonomies) async for step in paced(steps)]
            yield Job(steps, write.cause, started_at)
        finally:
            self._cache.release(*banks.values())

    def _id_for(self, bank: Bank, change: Change) -> str:
        match change:
            case (Add() as add) | Restore(add=add, memory_id=None):
                return self._free_id(bank, add)
            case Restore(memory_id=str(memory_id)) if (bank.scope, memory_id) in self._cache.ids_taken:
                self._cache.ids_taken.remove((bank.scope, memory_id))
                raise InvalidRequest(f"The id {memory_id} has just been given to a memory in another scope.")
        assert change.memory_id
        return change.memory_id

    def _free_id(self, bank: Bank, add: Add) -> str:
        counter = 0
        while True:
            memory_id = memory_id_of(self._vault, add, counter)
            stored = bank.index.get(memory_id)
            if repeats(add, stored) if stored else (bank.scope, memory_id) not in self._cache.ids_taken:
                return memory_id
            counter += 1

    async def _classified(self, step: Step, taxonomies: dict[str, dict[str, Taxonomy]]) -> Step:
        scope, index = step.bank.scope, step.bank.index
        taxonomy = taxonomies.get(scope.org_id, {}).get(scope.project_id)
        stored, vectors = index.get(step.memory_id), step.passages.vectors if step.passages else None
        match step.change:
            case (Add() as add) | Restore(add=add) if not add.traits.categories:
                text, inferred = add.text, add.traits.inferred
                if taxonomy and vectors is None and stored and not stored.traits.categories:
                    vectors = index.vectors_of(stored)
            case Edit(text=str(text)) if stored:
                inferred = stored.traits.inferred
            case _:
                return step
        if not taxonomy or vectors is None or (taxonomy == "standard" and not inferred):
            return step
        return step._replace(categories=await self._classifier.categories_of(text, vectors, taxonomy))


def _text_to_encode(change: Change, stored: Memory | None) -> str:
    """Empty if the change needs no new vectors."""
    match change:
        case Add(text=text) if stored is None:
            return text
        case Restore(add=add) if supersedes(change, stored):
            return add.text
        case Edit(text=str(text)):
            return text
    return ""
