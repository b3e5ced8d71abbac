"""Fills a bank that the server has not yet loaded, from stored vectors, through the product's own commit."""

import asyncio
import json
from collections.abc import Iterator
from itertools import islice

import numpy as np

from loadtests.server import LocalServer
from loadtests.texts import statements
from serve_app.crypto.vault import Vault
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.encoding.parcels import parcels_of
from serve_app.encoding.vectors import Passages
from serve_app.kit.arrays import PACKED_ONE, pack
from serve_app.kit.times import now_us
from serve_app.language.readings import readings_of
from serve_app.records.changes import Add
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of, memory_id_of
from serve_app.records.memory import DEFAULT_ORG, DEFAULT_PROJECT, Memory, Scope
from serve_app.records.repository import MemoryRepository
from serve_app.records.rows import BankChange, HistoryRow, TallyRow
from serve_app.settings import load_settings
from serve_app.storage.database import Database
from serve_app.storage.store import open_store

ENCODED_TEXTS = 2000
ROWS_PER_COMMIT = 2000


class Seeder:
    """Every text is distinct. Its vector blends three really encoded ones, so seeded banks time, but do not rank."""

    def __init__(self, server: LocalServer) -> None:
        self._settings = load_settings().model_copy(update={"data_dir": server.data_dir})
        self._chance = np.random.default_rng(0)
        encoder = TextEncoder(prepare_model(self._settings), bulk=True)
        self._encoder_id = encoder.model.manifest.encoder_id
        encoded = encoder.documents(list(islice(statements(0), ENCODED_TEXTS)))
        self._stock = np.concatenate([passages.vectors for passages in encoded]).astype(np.float32) / PACKED_ONE
        self._words = [passages.words for passages in encoded]

    def seed(self, tenant: str, sizes: dict[str, int], agent_id: str | None = None) -> None:
        """`sizes` has each user's number of memories."""

        async def seed_all(vault: Vault) -> None:
            database = Database(self._settings)
            await database.open()
            [found] = await database.run("SELECT id, wrapped_key FROM tenants WHERE name = %s", [tenant])
            epochs = dict(await database.run("SELECT partition, epoch FROM leases"))
            texts = statements(sum(sizes.values()))
            changes = (
                change
                for user_id, size in sizes.items()
                for change in self._changes(vault, *found, epochs, user_id, agent_id, list(islice(texts, size)))
            )
            for parcel in parcels_of(changes, lambda change: change.growth, ROWS_PER_COMMIT):
                await MemoryRepository(database).commit(parcel)
            await database.close()

        with open_store(self._settings) as store:
            asyncio.run(seed_all(store.vault))

    def _changes(
        self,
        vault: Vault,
        tenant_id: int,
        tenant_key: bytes,
        epochs: dict[int, int],
        user_id: str,
        agent_id: str | None,
        said: list[str],
    ) -> Iterator[BankChange]:
        scope = Scope(tenant_id, DEFAULT_ORG, DEFAULT_PROJECT, user_id)
        bank_id = bank_id_of(vault, scope)
        envelope = Envelope(vault.tenant_sealer(tenant_id, tenant_key), bank_id, None)
        texts, size, chance, version = iter(said), len(said), self._chance, 0
        for start in range(0, size, ROWS_PER_COMMIT):
            count, now = min(ROWS_PER_COMMIT, size - start), now_us()
            sources = chance.integers(ENCODED_TEXTS, size=(3, count))
            blends = self._stock[sources].sum(axis=0)
            vectors = pack(blends / np.linalg.norm(blends, axis=1, keepdims=True))
            change = BankChange.of(bank_id, scope, epochs[scope.partition], version, now + count)
            change.wrapped_key, change.encoder, version = envelope.wrapped_key, self._encoder_id, change.version
            change.growth, change.tallies = count, [TallyRow("agent_id", agent_id, count)] if agent_id else []
            for place, text in enumerate(islice(texts, count)):
                add = Add(
                    scope,
                    text,
                    metadata_json=json.dumps({"team": place % 10, "rank": start + place}),
                    agent_id=agent_id,
                )
                times = [now + place] * 3
                memory = Memory(
                    memory_id_of(vault, add), text, add.kind, add.metadata_json, agent_id, None, None, *times
                )
                spans = [(0, len(text))]
                passages = Passages(
                    spans, vectors[place, None], self._words[sources[0, place]], readings_of(text, spans)
                )
                change.puts.append(envelope.seal(memory, self._encoder_id, passages))
                change.history.append(HistoryRow(memory.id, "ADD", now))
            yield change
