import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_network
from typing import Any

import psycopg
import pytest
from sqlmodel import Session

from serve_app.crypto.key_ring import KeyRing
from serve_app.desk.transaction import Transaction
from serve_app.errors import NotFound, SetupError
from serve_app.records import envelope
from serve_app.records.callers import Caller
from serve_app.records.repository import MemoryRepository
from serve_app.rotation import resealing, tenants
from serve_app.rotation.columns import UNDER_BANK_KEY, UNDER_ROOT_KEY, UNDER_TENANT_KEY
from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from serve_app.webhooks.outbox import Outbox
from tests.code.support import CART, SHOP, Code
from tests.rotation.support import Traffic, rotate_tenant
from tests.support import blocks
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Providers
from tests.support.wire_formats import Say
from tests.webhooks.test_courier import HOOKS, Receiver, receiver  # noqa: F401


@pytest.fixture
def settings(settings: Settings) -> Settings:
    return settings.model_copy(update={"webhook_allowed_networks": (ip_network("127.0.0.1/32"),)})


def keys_of(cluster: Cluster, name: str = "acme") -> tuple[int, KeyRing]:
    [(tenant_id, wrapped_key)] = cluster.sql("SELECT id, wrapped_key FROM tenants WHERE name = %s", name)
    return tenant_id, cluster.vault.tenant_sealer(tenant_id, wrapped_key)


def generations(cluster: Cluster) -> dict[str, set[int]]:
    query = "SELECT generation_of({1}) FROM {0} WHERE {1} IS NOT NULL"
    return {f"{c.table}.{c.name}": {n for (n,) in cluster.sql(query.format(*c))} for c in UNDER_TENANT_KEY}


def test_rotation_knows_and_postgres_guards_every_column_of_ciphertext(empty_cluster: Cluster) -> None:
    stored = empty_cluster.sql(
        "SELECT table_name || '.' || column_name FROM information_schema.columns "
        "WHERE table_schema = 'public' AND column_name ~ '^(sealed|wrapped)_'"
    )
    guarded = empty_cluster.sql(
        "SELECT event_object_table || '.' || event_object_column FROM information_schema.triggered_update_columns "
        "WHERE trigger_name = event_object_column || '_in_force'"
    )
    rotated = {f"{column.table}.{column.name}" for column in UNDER_ROOT_KEY + UNDER_TENANT_KEY}

    assert {name for (name,) in stored} == rotated | set(UNDER_BANK_KEY)
    assert {name for (name,) in guarded} == rotated - {"secrets.sealed_value"}


async def test_every_kind_of_record_is_sealed_anew_and_refused_under_the_old_key(
    cluster: Cluster, providers: Providers
) -> None:
    api, released = await cluster.api("acme", extraction_model="ollama/reader"), asyncio.Event()

    async def held(_: object) -> Say:
        await released.wait()
        return Say('{"facts": ["Keeps bees"]}')

    org = f"{ORGS}/{(await api.call('POST', f'{ORGS}/', name='Quokka'))['id']}/"
    project = await api.call("POST", f"{org}projects/", name="Shop")
    await api.call("POST", f"{org}members/", email="ana@example.com")
    await api.new_key(name="ana's")
    await api.call("POST", "/api/v1/webhooks/projects/unused/", name="n", url="https://hooks.invalid")
    await api.call("PUT", "/api/auth/google", apiKey="a-provider-key-abcd")
    block = await blocks.create(api)
    await blocks.say(api, block, "Hi")
    memory_id = await api.ingest("tea")
    export = await api.call("POST", "/v1/exports/", filters={"user_id": "ana"})
    providers.will(held)
    await api.call("POST", "/v3/memories/add/", messages="I keep bees", user_id="bob")
    paths = [org, f"{org}projects/{project['id']}/", f"{org}members/", "/api/v1/keys/", "/api/auth", f"{block}/chat"]
    paths += ["/api/v1/webhooks/projects/unused/", f"/v1/memories/{memory_id}/", f"/v1/memories/{memory_id}/history/"]

    async def shown() -> list[Any]:
        exported = await api.call("POST", "/v1/exports/get/", export_id=export["id"])
        return [exported["data"], *[await api.call("GET", path) for path in paths]]

    before, [old_key] = await shown(), keys_of(cluster)[1].keys.values()
    query = "SELECT {1} FROM {0} WHERE {1} IS NOT NULL LIMIT 1"
    old_values = {column: cluster.sql(query.format(*column))[0][0] for column in UNDER_TENANT_KEY}
    for generation in (1, 2):
        assert await asyncio.to_thread(rotate_tenant, cluster.settings) == ["acme"]
        assert generations(cluster) == {name: {generation} for name in generations(cluster)}
        assert await shown() == before

    assert list(keys_of(cluster)[1].keys) == [2] and old_key not in keys_of(cluster)[1].keys.values()
    for column, value in old_values.items():
        with pytest.raises(psycopg.Error, match="key was rotated"):
            cluster.sql(f"UPDATE {column.table} SET {column.name} = %s", value)
    released.set()
    await eventually(lambda: not cluster.count("extractions"))
    assert "Keeps bees" in await api.texts("bob")


async def test_no_request_fails_and_nothing_is_lost_while_keys_rotate(api: Api, cluster: Cluster) -> None:
    other, traffic = await cluster.api("globex"), Traffic(api)
    await other.ingest("untouched")
    async with traffic.flowing():
        for _ in range(2):
            await asyncio.to_thread(rotate_tenant, cluster.settings)
            await traffic.goes_on()

    await traffic.check(cluster)
    assert (list(keys_of(cluster)[1].keys), list(keys_of(cluster, "globex")[1].keys)) == ([2], [0])
    assert await asyncio.to_thread(rotate_tenant, cluster.settings, None) == ["acme", "globex"]
    await cluster.restart_shards()
    assert await other.texts() == ["untouched"]
    with pytest.raises(NotFound, match="no tenant named 'acne'"):
        rotate_tenant(cluster.settings, "acne")


async def test_a_shard_that_wakes_after_a_rotation_commits_nothing_under_the_old_key(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    commit, late = MemoryRepository.commit, []

    async def frozen(*arguments: Any) -> None:
        if late and late.pop():
            await asyncio.to_thread(rotate_tenant, cluster.settings)
        await commit(*arguments)

    monkeypatch.setattr(MemoryRepository, "commit", frozen)
    spread = [{"text": "both", "user_id": cluster.user_on(shard)} for shard in cluster.shards]
    code = Code(api, user_id="coder")
    for generation, write in enumerate((api.ingest("tea"), api.batch(spread), code.index(SHOP)), start=1):
        late.append(True)
        await write
        assert generations(cluster)["banks.wrapped_key"] == {generation}

    await cluster.restart_shards()
    assert [await api.texts(user) for user in ("ana", *(each["user_id"] for each in spread))] == [
        ["tea"],
        *[["both"]] * 2,
    ]
    assert len((await code.listing())["files"]) == len(SHOP)


async def test_what_a_shard_has_cached_is_written_after_a_rotation_without_a_reload(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    def no_reload(*_: object) -> None:
        raise AssertionError

    code = Code(api, user_id="coder")
    await code.index(SHOP)
    await api.ingest("tea", "old")
    await api.texts("empty")
    await asyncio.to_thread(rotate_tenant, cluster.settings)
    monkeypatch.setattr(envelope, "UNSTORED_KEY_S", 0)
    monkeypatch.setattr(MemoryRepository, "fence", no_reload)
    monkeypatch.setattr("serve_app.code.repository.CodeRepository.take_over", no_reload)

    await asyncio.gather(api.ingest("jam", "old"), api.ingest("jam", "empty"), code.index({"copy.py": CART + "x = 1"}))
    await code.encoded()
    assert (await api.texts("old"), await api.texts("empty")) == (["jam", "tea"], ["jam"])


async def test_a_delivery_that_was_claimed_before_a_rotation_arrives(
    api: Api,
    cluster: Cluster,
    receiver: Receiver,  # noqa: F811
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    claim = Outbox.claim

    async def frozen(*arguments: Any) -> Any:
        monkeypatch.setattr(Outbox, "claim", claim)
        claimed = await claim(*arguments)
        await asyncio.to_thread(rotate_tenant, cluster.settings)
        return claimed

    monkeypatch.setattr(Outbox, "claim", frozen)
    await api.call("POST", HOOKS, name="all", url=receiver.url)
    await api.ingest("tea")
    await eventually(lambda: receiver.arrived, timeout_s=10)
    await asyncio.to_thread(rotate_tenant, cluster.settings)
    await api.ingest("jam")
    await eventually(lambda: not cluster.count("outbox"))

    assert [each["data"]["memory"] for each in receiver.arrived] == ["tea", "jam"]


@contextmanager
def governing(cluster: Cluster) -> Iterator[None]:
    with Session(cluster.store.engine) as session, session.begin():
        Transaction(session, cluster.vault, Caller(keys_of(cluster)[0]))
        yield


@contextmanager
def holding_a_bank(cluster: Cluster) -> Iterator[None]:
    with cluster.store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE banks SET size = size WHERE user_id = 'user0'")
        yield


async def test_a_rotation_that_is_cut_short_leaves_a_working_store_and_a_rerun_finishes_it(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    ids = await api.batch([{"text": "tea", "user_id": f"user{number}"} for number in range(3)])
    tenants.add_key(cluster.store, keys_of(cluster)[0])
    with monkeypatch.context() as impatient:
        impatient.setattr(resealing, "PATIENCE_S", 0)
        for obstacle, reached in ((governing, {0}), (holding_a_bank, {0, 1})):
            with obstacle(cluster), pytest.raises(SetupError, match="run this again"):
                await asyncio.to_thread(rotate_tenant, cluster.settings)
            assert (generations(cluster)["banks.wrapped_key"], list(keys_of(cluster)[1].keys)) == (reached, [0, 1])
            assert [(await api.get(memory_id))["memory"] for memory_id in ids] == ["tea"] * 3

    await asyncio.to_thread(rotate_tenant, cluster.settings)
    assert (generations(cluster)["banks.wrapped_key"], list(keys_of(cluster)[1].keys)) == ({1}, [1])


async def test_a_damaged_row_is_named_and_the_old_key_is_kept(api: Api, cluster: Cluster) -> None:
    await api.ingest("tea")
    [(bank_id,)] = cluster.sql("UPDATE banks SET wrapped_key = wrapped_key || '\\x00'::bytea RETURNING id")

    with pytest.raises(SetupError, match=f"banks.wrapped_key is damaged .*{bank_id}"):
        await asyncio.to_thread(rotate_tenant, cluster.settings)
    assert list(keys_of(cluster)[1].keys) == [0, 1]
