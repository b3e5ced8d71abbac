"""Makes a vault from the store's secrets, and keeps it on the root key that is in force."""

import psycopg
from sqlalchemy import Connection, text

from serve_app.crypto.key_ring import KeyRing, generation_of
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
    sealed, ring = _with_root_key(settings, sealed)
    return Vault(RootSealer(ring, lambda: _with_root_key(settings, _present_secrets(settings))[1]), sealed)


def follow_root_key(connection: Connection, vault: Vault) -> None:
    """Until the transaction ends, what the vault seals is under the root key in force."""
    connection.execute(text("SELECT lock_key(NULL, false)"))
    vault.root.catch_up(generation_of(read_secrets(connection)["id_key"]))


def _with_root_key(settings: Settings, sealed: SealedSecrets) -> tuple[SealedSecrets, KeyRing]:
    try:
        return sealed, find_root_key(settings, sealed).ring
    except SetupError:
        # A rotation may have retired their key since they were read.
        present = _present_secrets(settings)
        if generation_of(present.get("id_key", b"")) <= generation_of(sealed["id_key"]):
            raise
    return _with_root_key(settings, present)


def _present_secrets(settings: Settings) -> SealedSecrets:
    """Empty while a new store's set-up has yet to commit."""
    try:
        with psycopg.connect(conninfo_of(settings), autocommit=True) as connection:
            return dict(connection.execute(SECRETS).fetchall())
    except psycopg.errors.UndefinedTable:
        return {}
