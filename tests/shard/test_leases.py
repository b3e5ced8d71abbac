import asyncio
import threading

import psycopg
import pytest

from serve_app import leases
from serve_app.errors import TryAgain
from serve_app.leases import share_of
from serve_app.records.memory import PARTITIONS
from serve_app.storage.database import conninfo_of
from tests.support.cluster import Api, Cluster, eventually


def test_shares_cover_every_partition_once_and_a_newcomer_only_takes() -> None:
    before = {name: share_of(name, list("abc")) for name in "abc"}
    after = {name: share_of(name, list("abcd")) for name in "abcd"}

    assert sorted(partition for share in after.values() for partition in share) == list(range(PARTITIONS))
    assert all(after[name] <= before[name] for name in "abc")
    assert 40 < len(after["d"]) < 90


async def test_a_stalled_shard_stops_answering_is_replaced_and_never_serves_stale(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    stalled, survivor = cluster.shards
    user = cluster.user_on(stalled)
    await api.ingest("kept", user)
    doomed = await api.ingest("forgotten meanwhile", user)
    partition, resume, renew = next(iter(stalled.leases.epochs)), threading.Event(), stalled.leases._renew
    monkeypatch.setattr(leases, "LEASE_S", 2.0)
    await asyncio.sleep(2 * leases.TICK_S)
    monkeypatch.setattr(stalled.leases, "_renew", lambda connection: resume.wait(60) and renew(connection))

    try:
        await eventually(lambda: len(survivor.leases.epochs) == PARTITIONS)
        with pytest.raises(TryAgain):
            stalled.leases.epoch_of(partition)
        await api.forget(memory_id=doomed)
    finally:
        resume.set()
    await eventually(lambda: len(survivor.leases.epochs) < PARTITIONS)
    await cluster.settled()

    assert await api.texts(user) == ["kept"]


async def test_no_partition_moves_after_an_outage_of_postgres(cluster: Cluster) -> None:
    before = cluster.sql("SELECT * FROM leases ORDER BY partition")
    with psycopg.connect(conninfo_of(cluster.settings)) as outage:
        outage.execute("LOCK shards")
        outage.execute("UPDATE shards SET expires_at = now() - interval '1 minute'")
        cluster.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid NOT IN (pg_backend_pid(), %s)",
            outage.info.backend_pid,
        )
    await eventually(lambda: cluster.sql("SELECT count(*) FROM shards WHERE expires_at > now()") == [(2,)])
    await cluster.settled()

    assert cluster.sql("SELECT * FROM leases ORDER BY partition") == before
