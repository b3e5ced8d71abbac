"""Rotates the root key. The new key is saved first, and one transaction then moves everything under it."""

from sqlalchemy import Connection, text

from serve_app.crypto.key_ring import KeyRing
from serve_app.crypto.kms import AwsKms
from serve_app.crypto.providers import KeyFile, KeyProvider, RootSecret
from serve_app.crypto.root_key import GUARDED_ROOT_KEY, FoundKey, find_root_key, key_of, providers_of
from serve_app.errors import SetupError
from serve_app.rotation.columns import UNDER_ROOT_KEY
from serve_app.rotation.resealing import attempts, holding_alone, reseal
from serve_app.settings import Settings
from serve_app.storage.store import Store
from serve_app.storage.unlocking import read_secrets

_NEEDS = {"file": "RETENTIVE_ROOT_KEY_FILE", "variable": "RETENTIVE_NEXT_ROOT_KEY", "kms": "RETENTIVE_KMS_KEY_ID"}


def rotate_root(store: Store, settings: Settings, to: str | None = None, *, servers_are_ready: bool = False) -> str:
    """Begins a rotation, or finishes one that was cut short. Returns what the operator must know or do."""
    providers = providers_of(settings)
    with holding_alone(store.engine, None) as connection:
        present = find_root_key(settings, read_secrets(connection))
        to = to or _usual(settings, present)
        if to not in providers:
            raise SetupError(f"Set {_NEEDS[to]} to rotate to that provider.")
        if present.secret.is_staged:
            notice = providers[present.provider_name].promote()
            if to == present.provider_name:
                return notice
        target = providers[to]
        secret = target.stage()
        if secret.material == present.secret.material:
            raise SetupError("The next root key is the same as the present one. Replace it with a new one.")
        ring = KeyRing(present.ring.keys | {present.ring.generation + 1: key_of(secret)})
        is_safe = servers_are_ready or _reaches_every_server(settings, target, present.secret, secret)
        if not is_safe and connection.scalar(text("SELECT EXISTS (SELECT FROM shards WHERE expires_at > now())")):
            raise SetupError(
                f"Servers are running, and any that cannot get the new root key would fail. {_preparation(target)} "
                "Then run this again with --servers-are-ready. The old key is still in force."
            )
        _move(connection, ring, secret.guarded)
    if not isinstance(target, KeyFile):
        return target.promote()
    # Files are renamed only under the lock, and another command may have got there first.
    with holding_alone(store.engine, None) as connection:
        present = find_root_key(settings, read_secrets(connection))
        is_due = present.provider_name == to and present.secret.is_staged
        return target.promote() if is_due else "Another command has finished this rotation."


def _usual(settings: Settings, present: FoundKey) -> str:
    if present.secret.is_staged:
        return present.provider_name
    return "variable" if settings.next_root_key else "kms" if settings.kms_key_id else present.provider_name


def _reaches_every_server(settings: Settings, target: KeyProvider, old: RootSecret, new: RootSecret) -> bool:
    is_beside_postgres = isinstance(target, KeyFile) and settings.database_url is None
    return is_beside_postgres or (new.guard is not None and new.guard == old.guard)


def _preparation(target: KeyProvider) -> str:
    if isinstance(target, AwsKms):
        return "See that each was started with RETENTIVE_KMS_KEY_ID, and may decrypt with that key."
    if isinstance(target, KeyFile):
        return f"See that each can read {target.next_path}, or a copy of it in its own data folder."
    return "See that each can read the mounted next key, or was started with RETENTIVE_NEXT_ROOT_KEY, as this was."


def _move(connection: Connection, ring: KeyRing, guarded: bytes | None) -> None:
    for column in UNDER_ROOT_KEY:
        for _ in attempts():
            if not reseal(connection, connection, column, ring, guarded=GUARDED_ROOT_KEY):
                break
    row = {"name": GUARDED_ROOT_KEY, "value": guarded}
    connection.execute(text("DELETE FROM secrets WHERE name = :name"), row)
    if guarded:
        connection.execute(text("INSERT INTO secrets (name, sealed_value) VALUES (:name, :value)"), row)
