"""An empty bank makes up its key when it is loaded, and may first be written long after a rotation."""

from collections.abc import Iterable

from serve_app.crypto.key_ring import KeyRing, generation_of
from serve_app.crypto.vault import Vault
from serve_app.records.envelope import Envelope
from serve_app.records.repository import MemoryRepository
from serve_app.shard.bank import Bank


async def renew_unstored_keys(banks: Iterable[Bank], repository: MemoryRepository, vault: Vault) -> None:
    """Postgres would refuse a stale one, and every bank that shared its commit would then be reloaded."""
    rings: dict[int, KeyRing] = {}
    for bank in banks:
        if not bank.version and not bank.envelope.is_recent():
            tenant_id = bank.scope.tenant_id
            if tenant_id not in rings:
                stored = await repository.read_bank(tenant_id, bank.id)
                rings[tenant_id] = vault.tenant_sealer(tenant_id, stored.wrapped_tenant_key)
            if generation_of(bank.envelope.wrapped_key) < rings[tenant_id].generation:
                bank.envelope = Envelope(rings[tenant_id], bank.id, None)
