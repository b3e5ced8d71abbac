"""The store-wide secrets and the tenants' keys, which Postgres holds sealed under the root key."""

import hmac

from msgspec import msgpack

from serve_app.crypto import contexts
from serve_app.crypto.certificates import new_authority
from serve_app.crypto.key_ring import KeyRing
from serve_app.crypto.providers import RootSecret
from serve_app.crypto.root_key import GUARDED_ROOT_KEY, key_of
from serve_app.crypto.root_key import SealedSecrets as SealedSecrets
from serve_app.crypto.root_sealer import RootSealer
from serve_app.crypto.sealing import Sealer, new_key

_KEY_BYTES = 32
_decode_keys = msgpack.Decoder(dict[int, bytes]).decode


def new_secrets(root_key: RootSecret) -> SealedSecrets:
    root = Sealer(key_of(root_key))
    plain = {"id_key": new_key(), "transit_key": new_key(), "link_authority": new_authority()}
    sealed = {name: root.seal(value, contexts.secret(name)) for name, value in plain.items()}
    return sealed | ({GUARDED_ROOT_KEY: root_key.guarded} if root_key.guarded else {})


class Vault:
    def __init__(self, root: RootSealer, sealed: SealedSecrets) -> None:
        self.root = root
        plain = {
            name: root.open(value, contexts.secret(name)) for name, value in sealed.items() if name != GUARDED_ROOT_KEY
        }
        self._id_key = plain["id_key"]
        self.link_authority = plain["link_authority"]
        self.transit = Sealer(plain["transit_key"])
        """Seals content that passes through Ray, which may spill it to disk."""

    def digest(self, purpose: bytes, value: bytes) -> bytes:
        """A keyed hash, so that nobody can confirm a guessed text or key from the database."""
        return hmac.digest(self._id_key, purpose + b":" + value, "sha256")

    def new_tenant_key(self, tenant_id: int) -> bytes:
        return self.root.seal(new_key(), contexts.tenant_key(tenant_id))

    def wrap_tenant_keys(self, tenant_id: int, keys: dict[int, bytes]) -> bytes:
        """By generation: two during a rotation, and one after it."""
        return self.root.seal(msgpack.encode(keys), contexts.tenant_key(tenant_id))

    def tenant_sealer(self, tenant_id: int, wrapped_key: bytes) -> KeyRing:
        plain = self.root.open(wrapped_key, contexts.tenant_key(tenant_id))
        return KeyRing({0: plain} if len(plain) == _KEY_BYTES else _decode_keys(plain))
