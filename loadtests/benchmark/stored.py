"""Puts a bank's rows and vectors into Retentive's database, for users that the server has not yet loaded."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterable

from loadtests.benchmark.bank import Part
from loadtests.server import LocalServer
from serve_app.crypto.vault import Vault
from serve_app.encoding.model import prepare_model
from serve_app.kit.times import now_us, parse_period
from serve_app.records.changes import Add
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of, memory_id_of
from serve_app.records.memory import DEFAULT_ORG, DEFAULT_PROJECT, Memory, Scope
from serve_app.records.repository import MemoryRepository
from serve_app.records.rows import BankChange, HistoryRow, TallyRow
from serve_app.settings import load_settings
from serve_app.storage.database import Database
from serve_app.storage.store import open_store


def seed(server: LocalServer, tenant: str, users: Iterable[tuple[str, Iterable[Part]]]) -> None:
    settings = load_settings().model_copy(update={"data_dir": server.data_dir})
    encoder_id = prepare_model(settings).manifest.encoder_id

    async def seed_all(vault: Vault) -> None:
        database = Database(settings)
        await database.open()
        [(tenant_id, tenant_key)] = await database.run("SELECT id, wrapped_key FROM tenants WHERE name = %s", [tenant])
        for user_id, parts in users:
            scope = Scope(tenant_id, DEFAULT_ORG, DEFAULT_PROJECT, user_id)
            [(epoch,)] = await database.run("SELECT epoch FROM leases WHERE partition = %s", [scope.partition])
            bank_id, version = bank_id_of(vault, scope), 0
            envelope = Envelope(vault.tenant_sealer(tenant_id, tenant_key), bank_id, None)
            for part in parts:
                memories = _memories(vault, scope, part)
                change = BankChange.of(bank_id, scope, epoch, version, memories[-1].stated_us)
                change.wrapped_key, change.encoder, version = envelope.wrapped_key, encoder_id, change.version
                runs = Counter(row.run_id for row in part.rows if row.run_id)
                change.growth, change.tallies = len(memories), [TallyRow("run_id", *run) for run in runs.items()]
                change.puts = [envelope.seal(each, encoder_id, part.passages(n)) for n, each in enumerate(memories)]
                change.history = [HistoryRow(each.id, "ADD", each.stated_us) for each in memories]
                await MemoryRepository(database).commit([change])
        await database.close()

    with open_store(settings) as store:
        asyncio.run(seed_all(store.vault))


def _memories(vault: Vault, scope: Scope, part: Part) -> list[Memory]:
    memories = []
    for now, row in enumerate(part.rows, now_us()):
        said_us = row.timestamp and parse_period(row.timestamp)[0]
        add = Add(scope, row.text, metadata_json=json.dumps(row.metadata), run_id=row.run_id, timestamp_us=said_us)
        tags, times = (None, None, row.run_id), (said_us or now, now, now)
        memories.append(Memory(memory_id_of(vault, add), row.text, add.kind, add.metadata_json, *tags, *times))
    return memories
