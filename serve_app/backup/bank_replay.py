"""Reapplies erasures to banks as a shard would, with its rules and its commits, but with no model and no vectors."""

from collections import Counter
from typing import Any, LiteralString, NamedTuple
from uuid import UUID

import numpy as np

from serve_app.code.envelope import CodeEnvelope
from serve_app.code.repository import CodeChange, CodeRepository, SealedFile
from serve_app.crypto.vault import Vault
from serve_app.erasures.entries import Kind, mark_of
from serve_app.outlining.outline import CHUNK
from serve_app.records.memory import Scope
from serve_app.records.repository import MemoryRepository
from serve_app.search.cpu_vectors import CpuVectors
from serve_app.search.index import SearchIndex
from serve_app.shard.bank import Bank
from serve_app.shard.draft import Draft
from serve_app.shard.purging import purge_of
from serve_app.shard.steps import Discard, Step
from serve_app.shard.sweeper import STEPS_PER_COMMIT
from serve_app.storage.catalog import Connection
from serve_app.storage.database import Database, Parameters

_EPOCH = 0
_TAKE_LEASES = f"""
INSERT INTO shards (id, node_id, socket_path, host, port, expires_at) VALUES ('restore', '', '', '', 0, now());
UPDATE leases SET shard_id = 'restore', epoch = {_EPOCH}
"""
_BANKS = """
SELECT kinds, id, version, size, encoder, tenant_id, org_id, project_id, user_id FROM banks JOIN (
    SELECT subject, array_agg(DISTINCT kind::text) AS kinds FROM later GROUP BY 1
) erased ON subject = id::text ORDER BY id
"""
_PARTS = "SELECT DISTINCT unnest(parts) FROM later WHERE subject = %s AND kind = %s"
_FILES = f"""
SELECT repo_id, array_agg(f.id) FROM code_repos r JOIN code_files f ON f.repo_id = r.id
WHERE r.bank_id = %s AND f.id IN ({_PARTS}) GROUP BY 1
"""
_OUTLINE = "SELECT id, sealed_outline FROM code_files WHERE repo_id = %s AND id = %s"


class _WithinTransaction(Database):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def run(self, statement: LiteralString, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(statement, parameters, binary=True)
        return cursor.fetchall() if cursor.rownumber is not None else []


class _Stored(NamedTuple):
    id: UUID
    version: int
    size: int
    encoder: str | None
    scope: Scope


async def replay_banks(connection: Connection, vault: Vault) -> None:
    connection.execute(_TAKE_LEASES)
    eraser = _Eraser(connection, vault)
    with connection.cursor("erased_banks") as banks:
        for kinds, bank_id, version, size, encoder, *scope in banks.execute(_BANKS):
            await eraser.erase(_Stored(bank_id, version, size, encoder, Scope(*scope)), kinds)
    connection.execute("DELETE FROM shards")


class _Eraser:
    def __init__(self, connection: Connection, vault: Vault) -> None:
        self._connection, self._vault = connection, vault
        self._memories = MemoryRepository(_WithinTransaction(connection))
        self._code = CodeRepository(_WithinTransaction(connection))

    async def erase(self, stored: _Stored, kinds: list[Kind]) -> None:
        if "bank" in kinds:
            await self._purge(stored, traceless=True)
            return
        keys = await self._memories.read_bank(stored.scope.tenant_id, stored.id)
        envelope = CodeEnvelope(self._vault, stored.scope, keys)
        if "code" in kinds:
            await self._remove_files(stored, envelope)
        if "memories" in kinds or "traceless" in kinds:
            stored = await self._remove_memories(stored, envelope)
        if "emptied" in kinds:
            await self._purge(stored, traceless=False)

    async def _purge(self, stored: _Stored, traceless: bool) -> None:
        change = purge_of(stored.id, stored.scope, _EPOCH, stored.version, stored.size, traceless=traceless)
        await self._memories.commit([change])

    async def _remove_memories(self, stored: _Stored, envelope: CodeEnvelope) -> _Stored:
        scope = stored.scope
        index = SearchIndex(scope.user_id, CpuVectors(0))
        bank = Bank(scope, scope.partition, stored.id, _EPOCH, stored.version, envelope, index)
        last = None
        while page := await self._memories.read_page(stored.id, after=last):
            index.fields.append(*map(envelope.open, page))
            last = page[-1]
        ids = {mark_of(stored.id, memory_id): memory_id for memory_id in index.fields.rows_by_id}
        steps = [
            Step(bank, ids[mark], Discard(kind == "traceless"))
            for kind in ("traceless", "memories")
            for (mark,) in self._connection.execute(_PARTS, [str(stored.id), kind])
            if mark in ids
        ]
        for start in range(0, len(steps), STEPS_PER_COMMIT):
            await self._commit(bank, steps[start : start + STEPS_PER_COMMIT], stored.encoder)
        return stored._replace(version=bank.version, size=len(index))

    async def _commit(self, bank: Bank, steps: list[Step], encoder: str | None) -> None:
        draft, fields = Draft(bank), bank.index.fields
        for step in steps:
            draft.take(step)
        change = await draft.seal("")
        change.encoder = encoder
        await self._memories.commit([change])
        bank.version = change.version
        for memory_id in change.removals:
            fields.remove(fields.rows_by_id[memory_id])
        for row in change.edits:
            fields.remove(fields.rows_by_id[row.id])
            fields.append(bank.envelope.open(row))

    async def _remove_files(self, stored: _Stored, envelope: CodeEnvelope) -> None:
        for repo_id, file_ids in self._connection.execute(_FILES, [stored.id, str(stored.id), "code"]).fetchall():
            uses: Counter[int] = Counter()
            for file_id in file_ids:
                [row] = self._connection.execute(_OUTLINE, [repo_id, file_id], binary=True)
                chunks = np.frombuffer(envelope.open_file(repo_id, SealedFile(*row)).chunks, CHUNK)
                uses.subtract(chunks["key"].tolist())
            version = await self._code.take_over(repo_id)
            change = CodeChange(stored.scope.partition, _EPOCH, stored.id, envelope.wrapped_key, repo_id=repo_id)
            change.old_version, change.version = version, version + 1
            change.removals, change.growth = file_ids, dict(uses)
            await self._code.commit(change)
