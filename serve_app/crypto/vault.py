"""The store-wide secrets, which Postgres holds sealed under the root key."""

import hmac

from cryptography.exceptions import InvalidTag

from serve_app.crypto.certificates import new_authority
from serve_app.crypto.sealing import Sealer, new_key
from serve_app.errors import SetupError

SealedSecrets = dict[str, bytes]


def new_secrets(root: Sealer) -> SealedSecrets:
    plain = {"id_key": new_key(), "transit_key": new_key(), "link_authority": new_authority()}
    return {name: root.seal(value, f"secret:{name}") for name, value in plain.items()}


class Vault:
    def __init__(self, root: Sealer, sealed: SealedSecrets) -> None:
        self.root = root
        self.sealed = sealed
        try:
            plain = {name: root.open(value, f"secret:{name}") for name, value in sealed.items()}
        except InvalidTag:
            raise SetupError(
                "The root key is wrong: it does not open this store. Use the key that the store was "
                "made with, from RETENTIVE_ROOT_KEY or root.key in the data folder."
            ) from None
        self._id_key = plain["id_key"]
        self.link_authority = plain["link_authority"]
        self.transit = Sealer(plain["transit_key"])
        """Seals content that passes through Ray, which may spill it to disk."""

    def digest(self, purpose: bytes, value: bytes) -> bytes:
        """A keyed hash, so that nobody can confirm a guessed text or key from the database."""
        return hmac.digest(self._id_key, purpose + b":" + value, "sha256")

    def new_tenant_key(self, tenant_id: int) -> bytes:
        return self.root.seal(new_key(), f"tenant:{tenant_id}")

    def tenant_sealer(self, tenant_id: int, wrapped_key: bytes) -> Sealer:
        return Sealer(self.root.open(wrapped_key, f"tenant:{tenant_id}"))
