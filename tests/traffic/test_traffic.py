import numpy as np
import pytest

from serve_app.errors import Unavailable
from serve_app.traffic.counts import Counts
from tests.support.cluster import Api, Cluster, eventually


def test_percentiles_of_merged_counts_are_close_to_the_true_ones() -> None:
    latencies, ours, theirs = np.random.default_rng(0).lognormal(1, 1.5, 20_000), Counts(), Counts()
    for latency_ms in latencies:
        (ours if latency_ms < 3 else theirs).count(200, latency_ms)
    ours.add(theirs)

    for share in (0.5, 0.95, 0.99):
        assert ours.percentile_ms(share) == pytest.approx(np.quantile(latencies, share), rel=0.03)
    assert Counts().percentile_ms(0.5) is None


async def test_a_tenant_sees_its_own_requests_summed_over_replicas_and_an_outage_loses_none(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    async def down(_: bytes) -> bytes:
        raise Unavailable("Down.")

    monkeypatch.setattr("serve_app.traffic.counter.WRITE_INTERVAL_S", 0.2)
    replica, stranger = await cluster.api("acme"), await cluster.api("globex")
    memory_id = await api.ingest("tea")
    await replica.query("tea"), await api.search("tea"), await stranger.query("tea")
    await api.forget(memory_id=memory_id)
    refused = await api.post("query", query="")
    with monkeypatch.context() as outage:
        outage.setattr(cluster.metadata, "transact", down)
        assert await api.status("GET", "/api/v1/keys") == await api.status("GET", "/api/v1/traffic") == 503

    async def counted(span: str = "hour") -> dict[str, tuple[int, int, int]]:
        traffic = await api.call("GET", f"/api/v1/traffic?span={span}")
        for kind, total in traffic["totals"].items():
            in_steps = [step["kinds"][kind]["requests"] for step in traffic["steps"] if kind in step["kinds"]]
            assert sum(in_steps) == total["requests"]
        return {kind: (of["requests"], of["refused"], of["failed"]) for kind, of in traffic["totals"].items()}

    async def replica_has_written() -> bool:
        return (await counted())["search"][0] == 3

    await eventually(replica_has_written)
    expected = {"search": (3, 1, 0), "write": (1, 0, 0), "forget": (1, 0, 0), "chat": (0, 0, 0), "other": (1, 0, 1)}
    assert await counted() == await counted("day") == await counted("week") == expected
    assert float(refused.headers["server-timing"].removeprefix("app;dur=")) > 0
    assert await (await api.new_key(project_id="shop")).status("GET", "/api/v1/traffic") == 403
