"""Seals a bank's memories under its key, each bound to its own identity."""

import time
from uuid import UUID

import msgspec
from msgspec.structs import replace

from serve_app.crypto import contexts
from serve_app.crypto.sealing import Sealer, new_key
from serve_app.encoding.vectors import Passages
from serve_app.records.memory import PLAIN, Kind, Memory, Traits
from serve_app.records.rows import SealedMemory

UNSTORED_KEY_S = 1.0
"""How long a new bank's key is taken to be under its tenant's latest."""


class _Content(msgspec.Struct, omit_defaults=True, gc=False):
    text: str
    kind: Kind
    metadata_json: str
    traits: Traits | None = None


_encode_content = msgspec.msgpack.Encoder().encode
_decode_content = msgspec.msgpack.Decoder(_Content).decode


class Envelope:
    def __init__(self, tenant: Sealer, bank_id: UUID, wrapped_key: bytes | None) -> None:
        """With no `wrapped_key`, the bank is new and gets one."""
        self._bank = bank_id.hex
        self.wrapped_key = wrapped_key or tenant.seal(new_key(), contexts.bank_key(bank_id))
        self._sealer = Sealer(tenant.open(self.wrapped_key, contexts.bank_key(bank_id)))
        self._made_at = time.monotonic()

    def is_recent(self) -> bool:
        return time.monotonic() - self._made_at < UNSTORED_KEY_S

    def seal(self, memory: Memory, encoder_id: str, passages: Passages | None) -> SealedMemory:
        content = self._seal_content(memory, memory.traits, f"content:{self._bank}:{memory.id}")
        row = SealedMemory(memory.id, *memory.tags, memory.created_us, memory.updated_us, memory.stated_us, content)
        row.hidden_us = memory.traits.hidden_us
        if passages is not None:
            row.encoder = encoder_id
            row.sealed_vectors = self._sealer.seal(passages.to_bytes(), self._vectors_context(row))
        return row

    def open(self, row: SealedMemory) -> Memory:
        content = _decode_content(self._sealer.open(row.sealed_content, f"content:{self._bank}:{row.id}"))
        return Memory(
            row.id,
            content.text,
            content.kind,
            content.metadata_json,
            row.agent_id,
            row.app_id,
            row.run_id,
            row.created_us,
            row.updated_us,
            row.stated_us,
            content.traits or PLAIN,
        )

    def open_vectors(self, row: SealedMemory) -> Passages:
        return Passages.from_bytes(self._sealer.open(row.sealed_vectors, self._vectors_context(row)))

    def seal_past(self, memory: Memory, replaced_us: int) -> bytes:
        """Without the turns around it and its feedback, which a later deletion could not reach here."""
        traits = Traits(memory.traits.categories, role=memory.traits.role)
        return self._seal_content(memory, traits, f"past:{self._bank}:{memory.id}:{replaced_us}")

    def open_past(self, later: Memory, replaced_us: int, sealed: bytes) -> Memory:
        past = _decode_content(self._sealer.open(sealed, f"past:{self._bank}:{later.id}:{replaced_us}"))
        return replace(later, text=past.text, metadata_json=past.metadata_json, traits=past.traits or PLAIN)

    def _seal_content(self, memory: Memory, traits: Traits, context: str) -> bytes:
        content = _Content(memory.text, memory.kind, memory.metadata_json, None if traits == PLAIN else traits)
        return self._sealer.seal(_encode_content(content), context)

    def _vectors_context(self, row: SealedMemory) -> str:
        return f"vectors:{self._bank}:{row.id}:{row.encoder}"
