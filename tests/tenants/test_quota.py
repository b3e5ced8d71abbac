import asyncio

from serve_app.errors import Conflict, InvalidRequest, NotFound
from serve_app.records.repository import MemoryRepository
from tests.agents.support import over_http
from tests.support.blocks import create, say
from tests.support.chats import post_chat
from tests.support.cluster import Api, Cluster, eventually, ok
from tests.support.commands import run
from tests.support.providers import Providers


async def set_quota(cluster: Cluster, memories: int) -> None:
    cluster.tenants.set_limits("acme", max_memories=memories)
    await eventually(lambda: all(shard.tenants.with_quota for shard in cluster.shards))


async def test_every_way_in_is_refused_whole_while_all_else_goes_on(cluster: Cluster, providers: Providers) -> None:
    api = await cluster.api("acme", extraction_model="ollama/reader")
    here, there = users = list(map(cluster.user_on, cluster.shards))
    first, _ = await api.batch([{"text": "tea", "user_id": user} for user in users])
    await set_quota(cluster, 3)
    banks = [dict(shard.cache._banks) for shard in cluster.shards]

    for owners in (users, [here, here], [here] * 20):
        batch = [{"text": f"new {n}", "user_id": user} for n, user in enumerate(owners)]
        status, detail = await api.refusal("POST", "/v1/blink/ingest/batch", memories=batch)
        assert (status, "quota of 3 stored memories" in detail, cluster.count("memories")) == (403, True, 2)
    assert [dict(shard.cache._banks) for shard in cluster.shards] == banks, "a refusal must not reload a bank"

    providers.will('{"facts": ["Keeps bees"]}')
    added = await api.call("POST", "/v3/memories/add/", messages="I keep bees", user_id=here)
    await eventually(lambda: not cluster.count("extractions"))
    assert "quota of 3" in str(await api.call("GET", f"/v1/event/{added['event_id']}/"))
    assert await api.texts(here) == ["I keep bees", "tea"]

    refusals = [
        await api.post("ingest", text="more", user_id="newcomer"),
        await api.http.post("/v3/memories/add/", json={"messages": "more", "user_id": there}),
        await api.http.post("/v1/memories/import", json={"memories": [{"memory": "more", "user_id": here}]}),
        await post_chat(api, memory={"user_id": here}),
    ]
    assert [(each.status_code, "quota of 3" in each.text) for each in refusals] == [(403, True)] * 4
    assert (refusals[-1].json()["code"], "retry-after" in refusals[0].headers) == ("QUOTA_EXCEEDED", False)
    assert "quota of 3" in (await say(api, await create(api), "Hi"))["content"]
    assert len(providers.seen) == 1, "no provider is paid for a turn that cannot be stored"
    async with over_http(await cluster.serve(api), api.key) as agent:
        assert "quota of 3" in await agent.refusal("add_memory", text="more", user_id=here)

    await set_quota(cluster, 2)
    assert await api.ingest("tea", here) == first
    await api.call("PUT", f"/v1/memories/{first}/", text="coffee")
    ok(await post_chat(api, memory={"user_id": here, "store": False}))
    await api.forget(user_id=here)
    await api.ingest("fits again", there)
    assert await api.listed() == ["fits again", "tea"]


async def test_racing_writes_fill_a_quota_exactly_and_fail_no_others(api: Api, cluster: Cluster, monkeypatch) -> None:
    replicas, neighbour = [api, await cluster.api("acme")], await cluster.api("globex")
    users = [*map(cluster.user_on, cluster.shards), "ana", "bob"]
    kept = await api.ingest("kept", users[0])
    await set_quota(cluster, 25)
    commit, commits = MemoryRepository.commit, []

    async def slow_commit(repository: MemoryRepository, changes: list) -> None:
        commits.append({(change.tenant_id, change.has_quota) for change in changes})
        await asyncio.sleep(0.01)
        await commit(repository, changes)

    monkeypatch.setattr(MemoryRepository, "commit", slow_commit)
    adds, repeats, others = [], [], []
    for n in range(40):
        adds.append(replicas[n % 2].post("ingest", text=f"note {n}", user_id=users[n % 4]))
        if n % 8 == 0:
            adds.append(api.post("ingest/batch", memories=[{"text": f"{n}", "user_id": user} for user in users[:2]]))
        repeats.append(api.ingest("kept", users[0]))
        others.append(neighbour.ingest(f"note {n}", users[n % 4]))
    answers, repeated, _ = await asyncio.gather(*(asyncio.gather(*each) for each in (adds, repeats, others)))

    stored = sum(len(each.json().get("results", [0])) for each in answers if each.is_success)
    assert {each.status_code for each in answers if not each.is_success} == {403}
    assert (stored, set(repeated)) == (24, {kept})
    assert (len(await api.listed()), len(await neighbour.listed())) == (25, 40)
    assert (set(map(len, commits)), {has for each in commits for _, has in each}) == ({1}, {True, False})


async def test_the_commands_make_show_and_limit_a_tenant(cluster: Cluster) -> None:
    async def said(*arguments: str) -> list[list[str]]:
        result = await run(cluster.settings, "tenant", *arguments)
        assert result.exit_code == 0, result.exception
        return [line.split() for line in result.stdout.splitlines()]

    await said("create", "acme", "--memories", "1", "--monthly-tokens", "9000")
    await eventually(lambda: all(shard.tenants.with_quota for shard in cluster.shards))
    api = await cluster.api("acme")
    await api.ingest("one")
    assert (await api.post("ingest", text="two", user_id="ana")).status_code == 403
    await said("limit", "acme", "--memories", "0", "--per-second", "250")
    await api.ingest("two")

    [_, (name, _, *figures)] = await said("list")
    assert (name, figures) == ("acme", ["active", "2", "-", "250", "9000"])
    shown = await said("show", "acme")
    assert all(line in shown for line in (["Memories", "2"], ["Users", "1"], ["Active", "keys", "1"]))
    for arguments, error in (("create acme", Conflict), ("show nobody", NotFound), ("limit acme", InvalidRequest)):
        assert type((await run(cluster.settings, "tenant", *arguments.split())).exception) is error
