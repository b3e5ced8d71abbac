"""Rotates tenants' keys. The store works between any two steps, and a rerun takes up an unfinished rotation.

1. The tenant gains a key. Whoever reads its keys from now on seals under the new one, and opens under both.
2. Postgres begins to refuse values under the old one.
3. Those that it has are sealed anew.
4. The old key is dropped.
"""

import time
from collections.abc import Iterator

from sqlalchemy import Connection, text

from serve_app.crypto.key_ring import KeyRing
from serve_app.crypto.sealing import new_key
from serve_app.errors import NotFound
from serve_app.records.envelope import UNSTORED_KEY_S
from serve_app.rotation.columns import UNDER_TENANT_KEY
from serve_app.rotation.resealing import attempts, holding_alone, reseal
from serve_app.storage.store import Store
from serve_app.storage.unlocking import follow_root_key

GRACE_S = 2 * UNSTORED_KEY_S
"""Between steps 1 and 2. It only spares writes in flight a retry: nothing's safety rests on it."""


def rotate_tenants(store: Store, name: str | None) -> Iterator[str]:
    """One tenant, or all. Yields each name when its old key is gone."""
    with store.engine.connect() as connection:
        query = text("SELECT id, name FROM tenants WHERE name = coalesce(:name, name) ORDER BY name")
        tenants = connection.execute(query, {"name": name}).all()
    if name is not None and not tenants:
        raise NotFound(f"There is no tenant named {name!r}.")
    for tenant_id, _ in tenants:
        add_key(store, tenant_id)
    time.sleep(GRACE_S)
    for tenant_id, each in tenants:
        if ring := refuse_old_key(store, tenant_id):
            reseal_all(store, tenant_id, ring)
            drop_old_key(store, tenant_id, ring.generation)
            yield each


def add_key(store: Store, tenant_id: int) -> None:
    with holding_alone(store.engine, tenant_id) as connection:
        ring = _ring_of(store, connection, tenant_id)
        if ring and len(ring.keys) == 1:
            _save(store, connection, tenant_id, ring.keys | {ring.generation + 1: new_key()})


def refuse_old_key(store: Store, tenant_id: int) -> KeyRing | None:
    with holding_alone(store.engine, tenant_id) as connection:
        if ring := _ring_of(store, connection, tenant_id):
            statement = text("UPDATE tenants SET min_key_generation = :generation WHERE id = :id")
            connection.execute(statement, {"generation": ring.generation, "id": tenant_id})
        return ring


def reseal_all(store: Store, tenant_id: int, ring: KeyRing) -> None:
    # Each batch commits by itself, so its rows are locked for one statement, even if this process freezes.
    with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as writer:
        for column in UNDER_TENANT_KEY:
            for _ in attempts():
                with store.engine.connect() as reader:
                    if not reseal(reader, writer, column, ring, tenant_id=tenant_id):
                        break


def drop_old_key(store: Store, tenant_id: int, generation: int) -> None:
    """Those before `generation`, and no more: another rotation may have gone further."""
    with holding_alone(store.engine, tenant_id) as connection:
        if ring := _ring_of(store, connection, tenant_id):
            _save(
                store, connection, tenant_id, {number: key for number, key in ring.keys.items() if number >= generation}
            )


def _ring_of(store: Store, connection: Connection, tenant_id: int) -> KeyRing | None:
    """`None` if the tenant has been erased."""
    follow_root_key(connection, store.vault)
    wrapped_key = connection.scalar(text("SELECT wrapped_key FROM tenants WHERE id = :id"), {"id": tenant_id})
    return store.vault.tenant_sealer(tenant_id, wrapped_key) if wrapped_key else None


def _save(store: Store, connection: Connection, tenant_id: int, keys: dict[int, bytes]) -> None:
    statement = text("UPDATE tenants SET wrapped_key = :wrapped_key WHERE id = :id")
    connection.execute(statement, {"wrapped_key": store.vault.wrap_tenant_keys(tenant_id, keys), "id": tenant_id})
