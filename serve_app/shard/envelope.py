"""Seals a bank's memories under its key, each bound to its own identity."""

from uuid import UUID

import msgspec

from serve_app.crypto.sealing import Sealer, new_key
from serve_app.encoding.vectors import Passages
from serve_app.memories.records import Kind, Memory
from serve_app.memories.rows import SealedMemory


class _Content(msgspec.Struct, gc=False):
    text: str
    kind: Kind
    metadata_json: str


_encode_content = msgspec.msgpack.Encoder().encode
_decode_content = msgspec.msgpack.Decoder(_Content).decode


class Envelope:
    def __init__(self, tenant: Sealer, bank_id: UUID, wrapped_key: bytes | None) -> None:
        """With no `wrapped_key`, the bank is new and gets one."""
        self._bank = bank_id.hex
        self.wrapped_key = wrapped_key or tenant.seal(new_key(), f"bank:{self._bank}")
        self._sealer = Sealer(tenant.open(self.wrapped_key, f"bank:{self._bank}"))

    def seal(self, memory: Memory, encoder_id: str, passages: Passages | None) -> SealedMemory:
        content = _encode_content(_Content(memory.text, memory.kind, memory.metadata_json))
        row = SealedMemory(
            memory.id,
            memory.agent_id,
            memory.app_id,
            memory.run_id,
            memory.created_us,
            memory.updated_us,
            memory.stated_us,
            self._sealer.seal(content, f"content:{self._bank}:{memory.id}"),
        )
        if passages is not None:
            row.encoder = encoder_id
            row.sealed_vectors = self._sealer.seal(passages.to_bytes(), self._vectors_context(row))
        return row

    def open(self, row: SealedMemory) -> tuple[Memory, Passages]:
        content = _decode_content(self._sealer.open(row.sealed_content, f"content:{self._bank}:{row.id}"))
        memory = Memory(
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
        )
        return memory, Passages.from_bytes(self._sealer.open(row.sealed_vectors, self._vectors_context(row)))

    def _vectors_context(self, row: SealedMemory) -> str:
        return f"vectors:{self._bank}:{row.id}:{row.encoder}"
