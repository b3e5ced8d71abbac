"""Exports. Each is a request and a time, and no copy, so that a deletion reaches it."""

import secrets
from typing import LiteralString

import msgspec
from msgspec.structs import asdict

from serve_app.archive.repository import size_of
from serve_app.archive.service import Archive
from serve_app.crypto import contexts
from serve_app.crypto.vault import Vault
from serve_app.errors import TryAgain
from serve_app.kit.times import DAY_US, now_us
from serve_app.messages.exports import Export, ExportMessage, FindExport, Order, SaveExport
from serve_app.storage.database import Database

EXPORT_DAYS = 7

_SAVE = """
INSERT INTO exports (id, tenant_id, key_id, org_id, project_id, filters_digest, sealed_content, created_us)
VALUES (%(id)s, %(tenant_id)s, %(key_id)s, %(org_id)s, %(project_id)s, %(digest)s, %(sealed)s, clock_us())
RETURNING created_us, ({size})
"""
_FIND = """
SELECT id, created_us, sealed_content FROM exports
WHERE {named} AND tenant_id = %(tenant_id)s AND created_us > %(since_us)s
AND filters_digest = coalesce(%(digest)s, filters_digest)
AND (org_id = %(org_id)s::varchar OR %(org_id)s::varchar IS NULL)
AND (project_id = %(project_id)s::varchar OR %(project_id)s::varchar IS NULL)
ORDER BY created_us DESC LIMIT 1
"""


class ExportRepository:
    def __init__(self, database: Database, vault: Vault, archive: Archive) -> None:
        self._database = database
        self._vault = vault
        self._keys, self._turns = archive.keys, archive.turns

    async def answer(self, request: ExportMessage) -> object:
        async with self._turns.of(request.reach.tenant_id):
            return await (self._save(request) if isinstance(request, SaveExport) else self._find(request))

    async def _save(self, request: SaveExport) -> tuple[Export, int]:
        order, reach, export_id = request.order, request.reach, f"exp_{secrets.token_hex(12)}"
        sealed = (await self._keys.of(reach.tenant_id)).seal(msgspec.json.encode(order), contexts.export(export_id))
        digest = self._digest(reach.tenant_id, request.filters)
        row = asdict(reach) | {"id": export_id, "key_id": request.key_id, "digest": digest, "sealed": sealed}
        try:
            [(created_us, at_most)] = await self._database.run(_SAVE.format(size=size_of(reach)), row)
        except TryAgain:
            # The cached key has been retired, or its tenant erased.
            self._keys.forget({reach.tenant_id})
            raise
        return Export(export_id, created_us, order), at_most

    async def _find(self, request: FindExport) -> list[Export]:
        tenant_id = request.reach.tenant_id
        named: LiteralString = "id = %(id)s" if request.export_id else "key_id = %(key_id)s"
        wanted = asdict(request.reach) | {
            "id": request.export_id,
            "key_id": request.key_id,
            "digest": self._digest(tenant_id, request.filters) if request.filters and not request.export_id else None,
            "since_us": now_us() - EXPORT_DAYS * DAY_US,
        }
        for export_id, created_us, sealed in await self._database.run(_FIND.format(named=named), wanted):
            content = (await self._keys.of(tenant_id, sealed)).open(sealed, contexts.export(export_id))
            return [Export(export_id, created_us, msgspec.json.decode(content, type=Order))]
        return []

    def _digest(self, tenant_id: int, filters: bytes) -> bytes:
        return self._vault.digest(b"filters", b"%d:%b" % (tenant_id, filters))
