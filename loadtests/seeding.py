"""Fills banks that the server has not yet loaded, from stored vectors, through the product's own commit."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from loadtests.server import LocalServer
from serve_app.crypto.sealing import Sealer
from serve_app.crypto.vault import Vault
from serve_app.encoding.model import prepare_model
from serve_app.encoding.parcels import parcels_of
from serve_app.encoding.vectors import Passages
from serve_app.kit.arrays import Floats, pack
from serve_app.kit.times import now_us
from serve_app.language.readings import readings_of
from serve_app.records.changes import Add
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of, memory_id_of
from serve_app.records.memory import DEFAULT_ORG, DEFAULT_PROJECT, TAG_FIELDS, Memory, Scope
from serve_app.records.repository import MemoryRepository
from serve_app.records.rows import BankChange, HistoryRow, TallyRow
from serve_app.settings import load_settings
from serve_app.storage.database import Database
from serve_app.storage.store import open_store

ROWS_PER_COMMIT = 2000


class Seed(NamedTuple):
    text: str
    metadata: dict[str, int]
    vector: Floats
    words: bytes
    agent_id: str | None = None
    run_id: str | None = None
    said_us: int | None = None


def seed(server: LocalServer, tenant: str, users: Iterable[tuple[str, Iterable[Seed]]]) -> None:
    settings = load_settings().model_copy(update={"data_dir": server.data_dir})
    encoder_id = prepare_model(settings).manifest.encoder_id

    async def seed_all(vault: Vault) -> None:
        database = Database(settings)
        await database.open()
        [(tenant_id, tenant_key)] = await database.run("SELECT id, wrapped_key FROM tenants WHERE name = %s", [tenant])
        epochs = dict(await database.run("SELECT partition, epoch FROM leases"))
        sealer = vault.tenant_sealer(tenant_id, tenant_key)
        scopes = ((Scope(tenant_id, DEFAULT_ORG, DEFAULT_PROJECT, user_id), seeds) for user_id, seeds in users)
        changes = (
            change
            for scope, seeds in scopes
            for change in _changes(vault, sealer, encoder_id, scope, epochs[scope.partition], seeds)
        )
        parcels = parcels_of(changes, lambda change: change.growth, ROWS_PER_COMMIT)
        parcel = next(parcels, None)
        while parcel:
            _, parcel = await asyncio.gather(
                MemoryRepository(database).commit(parcel), asyncio.to_thread(next, parcels, None)
            )
        await database.close()

    with open_store(settings) as store:
        asyncio.run(seed_all(store.vault))


def _changes(
    vault: Vault, tenant: Sealer, encoder_id: str, scope: Scope, epoch: int, seeds: Iterable[Seed]
) -> Iterator[BankChange]:
    bank_id, version = bank_id_of(vault, scope), 0
    envelope = Envelope(tenant, bank_id, None)
    for part in parcels_of(seeds, lambda _: 1, ROWS_PER_COMMIT):
        memories = [_memory(vault, scope, each, now) for now, each in enumerate(part, now_us())]
        change = BankChange.of(bank_id, scope, epoch, version, memories[-1].stated_us)
        change.wrapped_key, change.encoder, version = envelope.wrapped_key, encoder_id, change.version
        tags = Counter(tag for memory in memories for tag in zip(TAG_FIELDS, memory.tags, strict=True) if tag[1])
        change.growth, change.tallies = len(part), [TallyRow(*tag, count) for tag, count in tags.items()]
        for memory, each in zip(memories, part, strict=True):
            spans = [(0, len(each.text))]
            passages = Passages(spans, pack(each.vector[None]), [each.words], readings_of(each.text, spans))
            change.puts.append(envelope.seal(memory, encoder_id, passages))
            change.history.append(HistoryRow(memory.id, "ADD", memory.stated_us))
        yield change


def _memory(vault: Vault, scope: Scope, given: Seed, now: int) -> Memory:
    tags, times = (given.agent_id, None, given.run_id), (given.said_us or now, now, now)
    add = Add(scope, given.text, "memory", json.dumps(given.metadata), *tags, given.said_us)
    return Memory(memory_id_of(vault, add), add.text, add.kind, add.metadata_json, *tags, *times)
