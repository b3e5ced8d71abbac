import asyncio
import re
from pathlib import Path
from unittest.mock import AsyncMock

import psycopg
import pytest
from pydantic import SecretStr

from serve_app.monitoring.metrics import Metric
from serve_app.records.memory import PARTITIONS
from serve_app.records.repository import MemoryRepository
from serve_app.storage.embedded import EmbeddedPostgres
from serve_app.webhooks.outbox import Outbox
from tests.support.cluster import Api, Cluster, eventually
from tests.support.metrics import TOKEN, scrape

REPOSITORY = Path(__file__).parents[2]


async def test_only_the_metrics_token_opens_the_metrics_and_it_opens_nothing_else(api: Api, cluster: Cluster) -> None:
    wrong = [f"Bearer {key}" for key in (api.key, cluster.tenants.server_token(), TOKEN[:-1], f"{TOKEN}x")]
    for authorization in ("", "Bearer", "Bearer ", TOKEN, f"Basic {TOKEN}", b"Bearer \xff", *wrong):
        for path in ("/metrics", "/metrics/", f"/metrics?token={TOKEN}"):
            response = await api.http.get(path, headers={"Authorization": authorization})
            assert (response.status_code, "retentive_" in response.text) == (401, False)

    assert "access-control-allow-origin" not in (await api.with_key(TOKEN).http.get("/metrics")).headers
    assert await api.with_key(TOKEN).status("GET", "/api/v1/keys") == 401
    for unset in (None, SecretStr(" ")):
        without = await cluster.api("acme", metrics_token=unset)
        for authorization in ("Bearer ", f"Bearer {TOKEN}", f"Bearer {without.key}"):
            response = await without.http.get("/metrics", headers={"Authorization": authorization})
            assert (response.status_code, "RETENTIVE_METRICS_TOKEN" in response.text) == (404, True)


async def test_any_replica_gives_the_whole_cluster_and_all_that_the_dashboard_names(api: Api, cluster: Cluster) -> None:
    odd_name = 'gl"ob\\ex\n{é}'
    other = await cluster.api(odd_name, metrics_token=SecretStr(TOKEN), rate_limit_per_second=0.001)
    users = [cluster.user_on(shard) for shard in cluster.shards]
    await api.batch([{"text": "zqxtext", "user_id": user} for user in users])
    await api.ingest("zqxtext", "zqxuser")
    await api.query("zqxquery", "zqxuser"), await api.query("zqxquery", "zqxuser")
    assert await api.status("GET", "/v1/memories/zqxid?zqxname=zqxvalue") == await api.status("GET", "/zqxpath") == 404
    assert [(await other.post("query", query="x", user_id="u")).status_code for _ in range(2)] == [200, 429]
    assert await api.with_key("zqxkey").status("GET", "/api/v1/keys") == 401

    for page in (await scrape(api), await scrape(other)):
        assert page.values("replicas") == [2, 2, 1]
        assert page.values("requests_total", tenant="acme", kind="search", status="200", replica="ingress0") == [2]
        assert page.values("requests_total", tenant=odd_name, replica="ingress1") == [1, 1]
        assert page.values("requests_total", tenant="", status="401") == [1]
        assert page.total("request_seconds_bucket", tenant="acme", kind="write", le="+Inf") == 2
        stages = ("load", "encode", "search", "commit")
        assert [page.total("stage_seconds_count", tenant="acme", stage=stage) for stage in stages] == [3, 5, 2, 2]
        assert page.total("stage_seconds_sum", stage="link") > page.total("stage_seconds_sum", stage="search") > 0
        assert page.total("shard_resident_bytes", pool="ram") == sum(shard.cache.ram_bytes for shard in cluster.shards)
        assert page.total("shard_banks") == page.total("bank_loads_total") == 4
        assert (page.total("shard_partitions"), page.values("unowned_partitions")) == (PARTITIONS, [0])
        assert all(0 < left_s < 5 for left_s in page.values("lease_left_seconds"))
        assert "zqx" not in page.text

    scraped = {sample.name for sample in page.samples}
    for file in ("dashboard.json", "alerts.yml"):
        named = set(re.findall(r"retentive_\w+", (REPOSITORY / "deploy" / "monitoring" / file).read_text()))
        assert named and named <= scraped
    documented = (REPOSITORY / "docs" / "reference" / "monitoring.md").read_text()
    assert [metric.name for metric in Metric if f"`{metric.name.lower()}" not in documented] == []


async def test_queues_fill_and_empty_and_the_outbox_lags(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    async def slow_commit(*arguments: object) -> None:
        await may_commit.wait()
        await commit(*arguments)

    async def all_wait() -> bool:
        return (await scrape(api)).total("stage_requests", stage="commit", tenant="acme") == 3

    may_commit, commit = asyncio.Event(), MemoryRepository.commit
    monkeypatch.setattr(MemoryRepository, "commit", slow_commit)
    monkeypatch.setattr(Outbox, "due_webhooks", AsyncMock(return_value=[]))
    await api.call("POST", "/api/v1/webhooks/projects/default_project/", name="n", url="https://hooks.invalid")
    writes = asyncio.gather(*(api.ingest(f"{n} {'x' * 100}") for n in range(3)))
    await eventually(all_wait)
    full = await scrape(api)
    may_commit.set()
    await writes
    cluster.sql("UPDATE outbox SET due_us = clock_us() - 3600000000")
    empty = await scrape(api)

    assert (full.total("admitted_requests", tenant="acme"), full.total("admitted_bytes") // 100) == (3, 3)
    assert full.values("outbox_deliveries") == full.values("outbox_lag_seconds") == [0]
    assert empty.total("admitted_requests") == empty.total("admitted_bytes") == empty.total("stage_requests") == 0
    assert (empty.values("outbox_deliveries"), empty.total("outbox_lag_seconds") // 3600) == ([3], 1)


async def test_evictions_are_counted_and_a_stopped_shard_leaves(api: Api, cluster: Cluster) -> None:
    await cluster.restart_shards(shard_ram_bytes=1)
    for user in ("ana", "ben", "cem"):
        await api.ingest("tea", user)
    await eventually(lambda: cluster.shards[0].cache.count_banks() == 1)
    page = await scrape(api)
    await cluster.stop_shards()
    after = await scrape(api)

    assert (page.values("bank_evictions_total"), page.values("shard_budget_bytes", pool="ram")) == ([2], [1])
    assert (after.values("shard_banks"), after.values("unowned_partitions")) == ([], [PARTITIONS])


async def test_without_postgres_a_replica_is_live_and_scraped_but_not_ready(
    api: Api, cluster: Cluster, postgres: EmbeddedPostgres, monkeypatch: pytest.MonkeyPatch
) -> None:
    async def is_unready() -> bool:
        response = await visitor.get("/health/ready")
        return (response.status_code, response.headers.get("retry-after")) == (503, "1")

    monkeypatch.setattr("serve_app.monitoring.store.PATIENCE_S", 0.2)
    monkeypatch.setattr("serve_app.desk.view.POLL_TIMEOUT_S", 0.2)
    visitor, [(name,)] = api.with_key("none").http, cluster.sql("SELECT current_database()")
    await api.ingest("tea")
    assert (await visitor.get("/health/ready")).json() == {"status": "ok"}

    with psycopg.connect(postgres.conninfo(), autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        try:
            await eventually(is_unready)
            assert await api.status("GET", "/api/v1/keys") == 503
            page = await scrape(api)
            await cluster.stop_shards()
            assert (await visitor.get("/health/live")).json() == {"status": "ok"}
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    assert (page.values("database_up"), page.values("outbox_deliveries"), page.total("shard_banks")) == ([0], [], 1)
    assert page.values("requests_total", kind="other", status="503") == [1]
