"""Deterministic ids. Part of the stored format: a change here would store repeats twice."""

from uuid import UUID

import msgspec

from serve_app.crypto.vault import Vault
from serve_app.records.changes import Add
from serve_app.records.memory import Memory, Scope

_canonical = msgspec.json.Encoder(order="sorted").encode


def bank_id_of(vault: Vault, scope: Scope) -> UUID:
    return UUID(bytes=vault.digest(b"bank", _canonical(scope))[:16])


def memory_id_of(vault: Vault, add: Add, counter: int = 0) -> str:
    """`counter` gives the next id to try, where the record with the last one has come to say something else."""
    metadata = msgspec.json.decode(add.metadata_json)
    parts = [add.scope, add.agent_id, add.app_id, add.run_id, add.kind, add.text, metadata, add.timestamp_us]
    if add.turn or counter:
        parts += add.turn, counter
    return "mem_" + vault.digest(b"memory", _canonical(parts))[:16].hex()


def canonical_metadata(metadata_json: str) -> bytes:
    return _canonical(msgspec.json.decode(metadata_json))


def repeats(add: Add, memory: Memory) -> bool:
    return (
        add.text == memory.text
        and (add.kind, (add.agent_id, add.app_id, add.run_id)) == (memory.kind, memory.tags)
        and canonical_metadata(add.metadata_json) == canonical_metadata(memory.metadata_json)
    )
