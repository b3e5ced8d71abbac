"""Makes a vault from the store's secrets, and keeps it on the root key that is in force."""

import psycopg
from sqlalchemy import Connection, text

from serve_app.crypto.key_ring import generation_of
from serve_app.crypto.root_key import SealedSecrets, find_root_key
from serve_app.crypto.root_sealer import RootSealer
from serve_app.crypto.vault import Vault
from serve_app.errors import SetupError
from serve_app.settings import Settings
from serve_app.storage.database import conninfo_of

SECRETS = "SELECT name, sealed_value FROM secrets"


def read_secrets(connection: Connection) -> SealedSecrets:
    return {row.name: row.sealed_value for row in connection.execute(text(SECRETS))}


def unlock(settings: Settings, sealed: SealedSecrets) -> Vault:
    """Blocks while it asks the key's provider. The vault follows later rotations by itself."""
    ring = find_root_key(settings, sealed).ring
    return Vault(RootSealer(ring, lambda: unlock_latest(settings, _present_secrets(settings)).root.ring), sealed)


def unlock_latest(settings: Settings, sealed: SealedSecrets) -> Vault:
    """For secrets that were read under no lock, so that a rotation may have retired their key since."""
    try:
        return unlock(settings, sealed)
    except SetupError:
        present = _present_secrets(settings)
        if present == sealed:
            raise
    return unlock_latest(settings, present)


def hold_root_key(connection: Connection) -> SealedSecrets:
    """The secrets, which no rotation changes until the transaction ends."""
    connection.execute(text("SELECT lock_key(NULL, false)"))
    return read_secrets(connection)


def follow_root_key(connection: Connection, vault: Vault) -> None:
    """Until the transaction ends, what the vault seals is under the root key in force."""
    vault.root.catch_up(generation_of(hold_root_key(connection)["id_key"]))


def _present_secrets(settings: Settings) -> SealedSecrets:
    with psycopg.connect(conninfo_of(settings), autocommit=True) as connection:
        return dict(connection.execute(SECRETS).fetchall())
