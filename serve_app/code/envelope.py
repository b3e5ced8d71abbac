"""Seals a user's code under their bank's key. The ids and contexts are part of the stored format."""

from uuid import UUID

import numpy as np
from msgspec import msgpack

from serve_app.code.repository import SealedFile, SealedVector
from serve_app.crypto.vault import Vault
from serve_app.kit.arrays import Packed
from serve_app.outlining.outline import Outline
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of
from serve_app.records.memory import Scope
from serve_app.records.rows import StoredBank

_decode_outline = msgpack.Decoder(Outline).decode


class CodeEnvelope(Envelope):
    def __init__(self, vault: Vault, scope: Scope, stored: StoredBank) -> None:
        self.bank_id = bank_id_of(vault, scope)
        tenant = vault.tenant_sealer(scope.tenant_id, stored.wrapped_tenant_key)
        super().__init__(tenant, self.bank_id, stored.wrapped_key)
        self._vault = vault
        self.salt = vault.digest(b"code chunk", self.bank_id.bytes)
        """Keys the hashes of chunks, so that the database confirms no guess, and shows no code that users share."""

    def repo_id(self, name: str) -> UUID:
        return self._id(b"code repo", self.bank_id, name)

    def file_id(self, repo_id: UUID, path: str) -> UUID:
        return self._id(b"code file", repo_id, path)

    def seal_name(self, name: str) -> bytes:
        return self._sealer.seal(name.encode(), f"repo:{self.repo_id(name).hex}")

    def open_name(self, repo_id: UUID, sealed: bytes) -> str:
        return self._sealer.open(sealed, f"repo:{repo_id.hex}").decode()

    def seal_file(self, repo_id: UUID, outline: Outline) -> SealedFile:
        file_id = self.file_id(repo_id, outline.path)
        return SealedFile(file_id, self._sealer.seal(msgpack.encode(outline), f"file:{repo_id.hex}:{file_id.hex}"))

    def open_file(self, repo_id: UUID, row: SealedFile) -> Outline:
        return _decode_outline(self._sealer.open(row.sealed_outline, f"file:{repo_id.hex}:{row.id.hex}"))

    def seal_vector(self, key: int, encoder_id: str, vector: Packed) -> SealedVector:
        return SealedVector(key, self._sealer.seal(vector.astype("<i2").tobytes(), f"chunk:{key}:{encoder_id}"))

    def open_vector(self, encoder_id: str, row: SealedVector) -> Packed:
        return np.frombuffer(self._sealer.open(row.sealed_vector, f"chunk:{row.key}:{encoder_id}"), "<i2")

    def _id(self, purpose: bytes, parent: UUID, name: str) -> UUID:
        return UUID(bytes=self._vault.digest(purpose, parent.bytes + name.encode())[:16])
