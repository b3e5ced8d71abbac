"""The SQL that stores code and loads it. The field names are the keys that `commit_code_change` reads."""

from uuid import UUID

import msgspec
from msgspec import Struct

from serve_app.erasures.entries import Removal, with_log
from serve_app.storage.database import Database

PAGE_FILES = 32

_PAGE = "SELECT id, sealed_outline FROM code_files WHERE repo_id = %s AND id > %s ORDER BY id LIMIT %s"
_NAMES = """
SELECT r.id, r.sealed_name FROM banks b JOIN code_repos r ON r.bank_id = b.id
WHERE b.id = %s AND nonce_of(b.wrapped_key) = nonce_of(%s)
"""
_VECTORS = """
SELECT v.key, v.sealed_vector FROM jsonb_array_elements_text(%b::jsonb) wanted,
LATERAL (SELECT * FROM code_vectors WHERE bank_id = %s AND key = wanted::bigint OFFSET 0) v WHERE v.encoder = %s
"""


class SealedFile(Struct, gc=False):
    id: UUID
    sealed_outline: bytes


class SealedVector(Struct, gc=False):
    key: int
    sealed_vector: bytes


class CodeChange(Struct, omit_defaults=True):
    """Either vectors, or a repository's step from `old_version`, which is 0 for a new one, to `version`."""

    partition: int
    epoch: int
    bank_id: UUID
    wrapped_key: bytes
    encoder: str | None = None
    vectors: list[SealedVector] = []
    repo_id: UUID | None = None
    old_version: int | None = None
    version: int | None = None
    sealed_name: bytes = b""
    removals: list[UUID] = []
    """The files that are replaced, too."""
    puts: list[SealedFile] = []
    growth: dict[int, int] = {}
    """How many more chunks use each vector."""


class CodeRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def commit(self, change: CodeChange) -> None:
        erased = set(change.removals) - {file.id for file in change.puts}
        removals = [Removal("code", change.bank_id, list(erased))] if erased else []
        sent = msgspec.json.encode(change).decode()
        await self._database.run(*with_log("SELECT commit_code_change(%b::jsonb)", [sent], removals))

    async def take_over(self, repo_id: UUID) -> int:
        """Advance the version, so that a write of unknown outcome has either happened or never will. 0 if new."""
        statement = "UPDATE code_repos SET version = version + 1 WHERE id = %s RETURNING version"
        return sum(version for (version,) in await self._database.run(statement, [repo_id]))

    async def read_page(self, repo_id: UUID, after: UUID) -> list[SealedFile]:
        return [SealedFile(*row) for row in await self._database.run(_PAGE, [repo_id, after, PAGE_FILES])]

    async def read_vectors(self, bank_id: UUID, keys: list[int], encoder: str) -> list[SealedVector]:
        rows = await self._database.run(_VECTORS, [msgspec.json.encode(keys).decode(), bank_id, encoder])
        return [SealedVector(*row) for row in rows]

    async def sealed_names(self, bank_id: UUID, wrapped_key: bytes) -> list[tuple[UUID, bytes]]:
        """None, if the bank has been made or erased since its key was read."""
        return await self._database.run(_NAMES, [bank_id, wrapped_key])
