"""Deterministic ids. Part of the stored format: a change here would store repeats twice."""

from uuid import UUID

import msgspec

from serve_app.crypto.vault import Vault
from serve_app.memories.records import Scope
from serve_app.shard.messages import Add

_canonical = msgspec.json.Encoder(order="sorted").encode


def bank_id_of(vault: Vault, scope: Scope) -> UUID:
    return UUID(bytes=vault.digest(b"bank", _canonical(scope))[:16])


def memory_id_of(vault: Vault, add: Add) -> str:
    metadata = msgspec.json.decode(add.metadata_json)
    parts = add.scope, add.agent_id, add.app_id, add.run_id, add.kind, add.text, metadata, add.timestamp_us
    return "mem_" + vault.digest(b"memory", _canonical(parts))[:16].hex()
