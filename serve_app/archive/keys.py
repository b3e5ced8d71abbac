"""The tenants' keys that a shard has opened."""

from serve_app.crypto.key_ring import KeyRing, generation_of
from serve_app.crypto.vault import Vault
from serve_app.errors import Unauthorized
from serve_app.storage.database import Database

MAX_CACHED_TENANTS = 10_000


class TenantKeys:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._rings: dict[int, KeyRing] = {}

    async def of(self, tenant_id: int, sealed: bytes = b"") -> KeyRing:
        """Read again if `sealed` is under a later key than those that are cached."""
        if tenant_id not in self._rings or self._rings[tenant_id].generation < generation_of(sealed):
            rows = await self._database.run("SELECT wrapped_key FROM tenants WHERE id = %s", [tenant_id])
            if not rows:
                raise Unauthorized("This key's tenant no longer exists.")
            if len(self._rings) >= MAX_CACHED_TENANTS:
                self._rings.clear()
            self._rings[tenant_id] = self._vault.tenant_sealer(tenant_id, rows[0][0])
        return self._rings[tenant_id]

    def tenants_held(self) -> set[int]:
        return set(self._rings)

    def forget(self, tenant_ids: set[int]) -> None:
        for tenant_id in tenant_ids:
            self._rings.pop(tenant_id, None)
