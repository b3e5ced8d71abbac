import asyncio
from ipaddress import ip_network
from itertools import islice
from uuid import uuid4

import pytest
from websockets import ConnectionClosed

from serve_app.errors import Conflict, InvalidRequest
from serve_app.ledger.recording import record_event
from serve_app.messages.banks import RecordEvent
from serve_app.records.changes import Cause
from serve_app.records.memory import Reach
from serve_app.records.repository import MemoryRepository
from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from serve_app.tenants import erasure
from tests.code.support import SHOP, Code
from tests.live.test_socket import watching
from tests.support.blocks import create, say
from tests.support.cluster import Api, Cluster, eventually
from tests.support.commands import run
from tests.support.providers import Providers
from tests.webhooks.test_courier import HOOKS, Receiver, receiver  # noqa: F401

OF_NO_TENANT = {"alembic_version", "secrets", "keys_version", "shards", "leases", "erasures", "erasure_state"}


@pytest.fixture
def settings(settings: Settings) -> Settings:
    return settings.model_copy(update={"webhook_allowed_networks": (ip_network("127.0.0.1/32"),)})


def all_rows(cluster: Cluster) -> dict[str, set[str]]:
    """From the catalog, so that a new table cannot be overlooked."""
    tables = {name for (name,) in cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")}
    return {name: {row for (row,) in cluster.sql(f"SELECT t::text FROM {name} t")} for name in tables - OF_NO_TENANT}


async def fill(api: Api, cluster: Cluster, url: str) -> None:
    """Leaves a row in every table, and no work that would change one later."""
    hook = await api.call("POST", HOOKS, name="all", url=url)
    await api.batch([{"text": f"note {n}", "user_id": f"user{n % 4}", "agent_id": "bot"} for n in range(8)])
    await api.call("POST", f"{ORGS}/default_org/members/", email="ana@example.com", role="MEMBER")
    await api.call("PUT", "/api/usage/limits", monthlyTokens=9000)
    await api.exported()
    await Code(api).index(SHOP)
    await Code(api).encoded()
    await say(api, await create(api), "Hi")
    await api.call("GET", "/api/usage")
    await eventually(lambda: not cluster.sql("SELECT 1 FROM outbox WHERE webhook_id = %s", hook["id"]))
    later = "clock_us() + 1e9"
    cluster.sql(
        "INSERT INTO outbox (webhook_id, event, memory_id, org_id, user_id, created_us, due_us) "
        f"VALUES (%s, 'ADD', 'mem_1', 'default_org', 'ana', clock_us(), {later})",
        hook["id"],
    )
    cluster.sql(
        f"INSERT INTO extractions (event_id, tenant_id, bank_id, sealed_content, due_us) SELECT %s, tenant_id, b.id, "
        f"'', {later} FROM banks b JOIN webhooks w USING (tenant_id) WHERE w.id = %s LIMIT 1",
        uuid4(),
        hook["id"],
    )
    await api.call("GET", "/api/v1/traffic")


async def test_nothing_of_a_tenant_is_left_and_nothing_of_another_goes(
    cluster: Cluster,
    providers: Providers,
    receiver: Receiver,  # noqa: F811
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    neighbour = await cluster.api("globex")
    await fill(neighbour, cluster, receiver.url)
    before = all_rows(cluster)
    api = await cluster.api("acme")
    await fill(api, cluster, receiver.url)
    socket = await watching((await cluster.serve(api)).replace("http", "ws") + "/api/ws", api.key)
    assert [table for table, rows in all_rows(cluster).items() if rows == before[table]] == []
    tenant_id = cluster.tenants.named("acme").id

    monkeypatch.setattr(erasure, "BATCH_ROWS", 3)
    cut_short = cluster.tenants.erasure_of(tenant_id)
    cut_short.shut_out()
    assert max(rows for _, rows in islice(cut_short.delete_rows(), 6)) == 3
    with pytest.raises(Conflict, match="being erased"):
        cluster.tenants.create_key("acme")
    with pytest.raises(ConnectionClosed):
        await asyncio.wait_for(socket.recv(), 20)
    assert await api.status("POST", "/v1/blink/query", query="x", user_id="ana") == 401

    def in_ram() -> set[int]:
        return {tenant_id for shard in cluster.shards for tenant_id in shard._tenants_held()}

    await eventually(lambda: in_ram() == {cluster.tenants.named("globex").id})
    result = await run(cluster.settings, "tenant", "erase", "acme", typed="acme\n")

    assert result.stdout.endswith("Erased acme: 9 memories.\n"), result.exception
    assert all_rows(cluster) == before
    assert len(await neighbour.listed()) == 9
    assert await api.with_key(cluster.tenants.create_key("acme")).listed() == []


async def test_writes_in_flight_bring_nothing_back(api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch) -> None:
    users = list(map(cluster.user_on, cluster.shards))
    await api.ingest("old", "ana")
    commit, held, released = MemoryRepository.commit, [], asyncio.Event()

    async def late_commit(repository: MemoryRepository, changes: list) -> None:
        held.append(changes)
        await released.wait()
        await commit(repository, changes)

    monkeypatch.setattr(MemoryRepository, "commit", late_commit)
    batches = [[{"text": f"new {n}", "user_id": user} for n in range(20)] for user in ("ana", "newcomer")]
    batches.append([{"text": "across", "user_id": user} for user in users])
    writes = asyncio.gather(*(api.post("ingest/batch", memories=batch) for batch in batches))
    await eventually(lambda: len(held) == 3)
    tenant_id = cluster.tenants.named("acme").id
    erasing = cluster.tenants.erasure_of(tenant_id)
    erasing.shut_out()
    erasing.finish()
    released.set()

    assert [response.status_code for response in await writes] == [401] * 3
    late_event = Cause("DELETE", Reach(tenant_id, None, None, None))
    await record_event(cluster.shards[0]._database, RecordEvent(late_event, 1, None))
    assert {table: rows for table, rows in all_rows(cluster).items() if rows} == {}
    assert [(shard.cache.scopes(), shard.cache.scopes_in_doubt()) for shard in cluster.shards] == [(set(), [])] * 2


async def test_no_webhook_follows_one_that_was_on_its_way(api: Api, cluster: Cluster, receiver: Receiver) -> None:  # noqa: F811
    hook = await api.call("POST", HOOKS, name="all", url=receiver.url + "/hang")
    courier, queue = cluster.metadata.courier, "SELECT %s, 'DELETE', 'mem_1', 'default_org', 'ana', clock_us(), 0"
    await cluster.stop_shards()
    courier._lanes.start(hook["id"], asyncio.Event().wait)
    cluster.sql(
        f"INSERT INTO outbox (webhook_id, event, memory_id, org_id, user_id, created_us, due_us) {queue} "
        "FROM generate_series(1, 3)",
        hook["id"],
    )
    sending = asyncio.create_task(courier._in_order(await courier._outbox.claim(hook["id"], 3, 15)))
    await eventually(lambda: receiver.attempts)

    cluster.tenants.erasure_of(cluster.tenants.named("acme").id).shut_out()
    receiver.released.set()

    assert (len(await sending), len(receiver.attempts)) == (1, 1)


async def test_it_asks_first_and_needs_no_server(settings: Settings) -> None:
    await run(settings, "key", "create", "--tenant", "acme")

    assert type((await run(settings, "tenant", "erase", "acme", typed="y\n")).exception) is InvalidRequest
    assert (await run(settings, "tenant", "erase", "acme")).exit_code == 1
    assert "acme" in (await run(settings, "key", "list")).stdout
    assert (await run(settings, "tenant", "erase", "acme", "--yes")).exit_code == 0
    assert "acme" not in (await run(settings, "tenant", "list")).stdout
