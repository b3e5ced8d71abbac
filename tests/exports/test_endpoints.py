import asyncio

import pytest

from serve_app.rotation import tenants
from tests.support.cluster import Api, Cluster

GET = "/v1/exports/get/"


async def test_an_export_holds_what_was_stored_when_it_was_made(api: Api, cluster: Cluster) -> None:
    ids = await api.batch([{"text": "x", "user_id": f"u{n % 3}", "metadata": {"n": n}} for n in range(1000)])
    ids += [await api.add("expired", agent_id="bot", project_id="other", expiration_date="2001-01-01")]
    export = await api.call("POST", "/v1/exports/", schema={"type": "object"})
    await api.ingest("later, but backdated", timestamp=0)
    await cluster.restart_shards()
    got = await api.call("POST", GET, memory_export_id=export["id"], org_id="", project_id="")

    assert (got["export_id"], got["status"], got["schema"]) == (export["id"], "COMPLETED", {"type": "object"})
    assert sorted(memory["id"] for memory in got["data"]["memories"]) == sorted(ids)
    assert [memory["metadata"] for memory in await api.exported(filters={"n": {"lt": 1}})] == [{"n": 0}]
    assert cluster.shards[0].cache.ram_bytes == 0


async def test_the_latest_export_is_the_keys_own_and_ties_bound_the_rest(api: Api, cluster: Cluster) -> None:
    await api.batch([{"text": "ana's", "user_id": "ana"}, {"text": "bob's", "user_id": "bob"}])
    for_ana = await api.call("POST", "/v1/exports/", filters={"AND": [{"user_id": "ana"}]})
    for_all, bob = await api.call("POST", "/v1/exports/"), await api.new_key(user_id="bob", role="VIEWER")

    assert await bob.status("POST", GET) == 404
    assert [memory["memory"] for memory in await bob.exported(filters={"user_id": "*"})] == ["bob's"]
    assert (await api.call("POST", GET))["id"] == for_all["id"]
    assert (await api.call("POST", GET, filters={"user_id": "ana"}))["id"] == for_ana["id"]
    for stranger in (bob, await api.new_key(project_id="other"), await cluster.api("globex")):
        assert [await stranger.status("POST", GET, export_id=each["id"]) for each in (for_ana, for_all)] == [404, 404]
    cluster.sql("UPDATE exports SET created_us = created_us - 8 * 86400e6")
    assert await api.status("POST", GET) == 404


async def test_at_most_counts_the_reach_in_all_its_projects(api: Api) -> None:
    await api.batch([{"text": "x", "user_id": user, "project_id": project} for user in "ab" for project in "pq"])
    reaches = [{}, {"user_id": "a"}, {"project_id": "p"}, {"user_id": "a", "project_id": "p"}, {"user_id": "nobody"}]

    assert [(await api.call("POST", "/v1/exports/", **reach))["at_most"] for reach in reaches] == [4, 2, 2, 1, 0]
    assert [len(await api.exported(**reach)) for reach in reaches] == [4, 2, 2, 1, 0]


async def test_shards_that_hold_a_retired_key_make_exports_under_the_new_one(
    empty_cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(tenants, "GRACE_S", 0)
    await empty_cluster.restart_shards()
    api = await empty_cluster.api("acme")
    await api.ingest("kept")
    earlier = await api.call("POST", "/v1/exports/")
    await asyncio.to_thread(list, tenants.rotate_tenants(empty_cluster.store, "acme"))

    assert len(await api.exported()) == 1
    assert len((await api.call("POST", GET, export_id=earlier["id"]))["data"]["memories"]) == 1
    assert empty_cluster.sql("SELECT generation_of(sealed_content) FROM exports") == [(1,), (1,)]
