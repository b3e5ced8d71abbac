import asyncio

import pytest

from serve_app.desk.view import MAX_AGE_S
from serve_app.errors import Unavailable
from tests.support.cluster import Api, Cluster


async def test_keys_are_stored_only_as_hashes_or_sealed(empty_cluster: Cluster) -> None:
    keys = [empty_cluster.tenants.create_key("acme"), empty_cluster.tenants.server_token()]
    stored = repr(empty_cluster.sql("SELECT * FROM api_keys"))

    assert empty_cluster.tenants.server_token() == keys[1]
    assert not any(key[-24:] in stored for key in keys)


async def test_a_revoked_key_fails_on_every_replica_within_a_second(api: Api, cluster: Cluster) -> None:
    second = await cluster.api("acme")
    replicas = [api, second.with_key(api.key)]
    assert [await replica.texts() for replica in replicas] == [[], []]

    cluster.tenants.revoke_key(api.key)
    await asyncio.sleep(MAX_AGE_S)

    assert [(await replica.post("query", query="x", user_id="u")).status_code for replica in replicas] == [401, 401]
    assert await second.texts() == []


async def test_a_stale_key_cache_is_not_trusted(api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch) -> None:
    async def down() -> None:
        raise Unavailable("down")

    await api.ingest("fact")
    with monkeypatch.context() as outage:
        outage.setattr(cluster.metadata, "pulse", down)
        await asyncio.sleep(MAX_AGE_S + 0.1)
        response = await api.post("query", query="x", user_id="ana")
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert await api.texts() == ["fact"]
