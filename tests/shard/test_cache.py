import asyncio
from itertools import islice

import pytest

from loadtests.texts import statements
from serve_app.encoding.encoder import TextEncoder
from serve_app.records.memory import DEFAULT_ORG, DEFAULT_PROJECT, Scope
from serve_app.records.repository import PAGE_ROWS
from serve_app.search import cpu_vectors
from serve_app.search.sketch import Sketch
from serve_app.shard.loader import BankLoader
from tests.support.cluster import Api, Cluster, eventually


async def test_a_bank_reloads_whole_without_encoding_again(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    count = PAGE_ROWS + 20
    await api.batch([{"text": f"n{n}", "user_id": "ana", "timestamp": 7, "metadata": {"n": n}} for n in range(count)])
    before = await api.query("n77", top_k=20)
    monkeypatch.delattr(TextEncoder, "documents")
    await cluster.restart_shards()

    assert await api.query("n77", top_k=20) == before
    pages = [await api.texts(filters={"n": {"gte": start, "lt": start + 100}}) for start in range(0, count, 100)]
    assert sum(map(len, pages)) == count


async def test_the_least_recently_used_banks_leave_to_keep_the_budget(empty_cluster: Cluster) -> None:
    shard = await empty_cluster.add_shard(shard_ram_bytes=100_000)
    api = await empty_cluster.api("acme")
    [(tenant_id,)] = empty_cluster.sql("SELECT id FROM tenants")
    await api.ingest("in constant use", "regular")
    for user in range(30):
        await api.ingest(f"fact of {user}", user)
        await api.texts("regular")
    await eventually(lambda: shard.cache.ram_bytes <= 100_000)

    resident = [Scope(tenant_id, DEFAULT_ORG, DEFAULT_PROJECT, user) in shard.cache for user in ("0", "29", "regular")]
    assert resident == [False, True, True]
    assert await asyncio.gather(*map(api.texts, range(30))) == [[f"fact of {user}"] for user in range(30)]


async def test_a_load_stalls_no_other_bank_and_does_not_revive_a_purged_one(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    await api.batch([{"text": "secret", "user_id": "ana"}, {"text": "other", "user_id": "bob"}])
    await cluster.restart_shards()
    load, loaded, proceed = BankLoader.load, asyncio.Event(), asyncio.Event()

    async def load_slowly(loader: BankLoader, scope: Scope, *rest: object) -> object:
        bank = await load(loader, scope, *rest)
        if scope.user_id == "ana":
            loaded.set()
            await proceed.wait()
        return bank

    monkeypatch.setattr(BankLoader, "load", load_slowly)
    early = asyncio.create_task(api.texts())
    await loaded.wait()

    assert await api.texts("bob") == ["other"]
    await api.forget(user_id="ana")
    proceed.set()
    assert await early == await api.texts() == []


async def test_a_large_bank_is_sketched_as_it_grows_and_as_it_loads(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    sketched_rows, nearest = [], Sketch.nearest

    def watch(sketch: Sketch, *arguments: object) -> object:
        sketched_rows.append(sketch.rows)
        return nearest(sketch, *arguments)

    monkeypatch.setattr(cpu_vectors, "EXACT_ROWS", 200)
    monkeypatch.setattr(Sketch, "nearest", watch)
    await api.batch([{"text": text, "user_id": "ana"} for text in islice(statements(1), 400)])
    needle = await api.ingest("I am allergic to peanuts")

    async def found_through_the_sketch() -> bool:
        assert (await api.query("food intolerance"))[0]["id"] == needle
        return bool(sketched_rows) and 401 - sketched_rows[-1] < cpu_vectors.SKETCH_STEP_ROWS

    await eventually(found_through_the_sketch)
    await cluster.restart_shards()
    sketched_rows.clear()
    assert await found_through_the_sketch()
