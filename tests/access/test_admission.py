import asyncio

import pytest

from serve_app.access.admission import Admission
from serve_app.encoding.service import EncoderService
from serve_app.errors import Overloaded
from serve_app.records.callers import Caller
from serve_app.settings import Settings
from tests.support.cluster import Cluster


def admitted(admission: Admission, caller: Caller, tries: int) -> int:
    for count in range(tries):
        try:
            admission.admit(caller).release()
        except Overloaded:
            return count
    return tries


def test_each_replica_allows_its_share_of_the_rate() -> None:
    now = 100.0
    admission = Admission(Settings(rate_limit_per_second=40), lambda: 4, lambda: now)

    assert admitted(admission, Caller(1), 99) == 10
    assert admitted(admission, Caller(2, rate_limit_per_second=8), 99) == 2
    now += 0.5
    assert admitted(admission, Caller(1), 99) == 5
    now += 60
    assert admitted(admission, Caller(1), 99) == 10


def test_rates_are_unlimited_by_default() -> None:
    assert admitted(Admission(Settings(), lambda: 1), Caller(1), 5000) == 5000


def test_waiting_bytes_are_bounded_for_each_tenant() -> None:
    admission = Admission(Settings(max_tenant_body_bytes=100), lambda: 1)
    first, second = admission.admit(Caller(1)), admission.admit(Caller(1))
    first.take_bytes(80)
    admission.admit(Caller(2)).take_bytes(80)

    with pytest.raises(Overloaded):
        second.take_bytes(30)
    first.release()
    second.take_bytes(30)


async def test_a_tenant_over_its_limit_gets_429_and_others_do_not(cluster: Cluster) -> None:
    cluster.tenants.create_key("acme")
    cluster.tenants.set_limits("acme", rate_limit_per_second=0.01)
    api = await cluster.api("acme")
    await api.texts()

    response = await api.post("query", query="x", user_id="ana")
    assert response.status_code == 429
    assert 1 < int(response.headers["retry-after"]) <= 100
    assert await api.with_key(cluster.tenants.create_key("globex")).texts() == []


async def test_a_full_queue_refuses_at_once_and_stalls_no_other_tenant(empty_cluster: Cluster) -> None:
    waiting, proceed = asyncio.Semaphore(0), asyncio.Event()

    class HeldEncoder(EncoderService):
        async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes:
            waiting.release()
            await proceed.wait()
            return await super().encode(encoder_id, sealed_texts)

    await empty_cluster.add_shard(bulk_encoder=HeldEncoder(empty_cluster.encoder, empty_cluster.vault.transit))
    api = await empty_cluster.api("acme", max_tenant_requests=2)
    other = api.with_key(empty_cluster.tenants.create_key("globex"))
    bulk = asyncio.gather(*(api.ingest(f"long text {n} " * 200) for n in range(2)))
    for _ in range(2):
        await waiting.acquire()

    assert (await api.post("query", query="x", user_id="ana")).status_code == 429
    await other.ingest("unhindered")
    assert await other.texts() == ["unhindered"]
    proceed.set()
    await bulk
    assert len(await api.texts()) == 2
