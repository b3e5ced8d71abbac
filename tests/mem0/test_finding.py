import pytest

from tests.support.cluster import Api, Cluster, ok


@pytest.fixture
async def chats(api: Api, cluster: Cluster) -> Api:
    """Two users, on two shards, have talked to one agent, which has notes of its own."""
    api.alice, api.bob = map(cluster.user_on, cluster.shards)
    await api.add("alice's fact", user_id=api.alice, agent_id="bot", run_id="r1", metadata={"n": 3, "team": "x"})
    await api.add("bob's fact", user_id=api.bob, agent_id="bot", app_id="shop", metadata={"n": 6})
    await api.add("bob's raw turn", user_id=api.bob, agent_id="bot", infer=False, metadata={"n": 2, "team": "y"})
    await api.add("the bot's note", agent_id="bot", metadata={"n": 5})
    await api.add("another project's", user_id=api.bob, agent_id="bot", project_id="other")
    return api


async def test_filters_reach_every_bank_that_they_should_and_no_other(chats: Api) -> None:
    alice, bob = {"user_id": chats.alice}, {"user_id": chats.bob}
    fact, bobs, note = ["alice's fact"], ["bob's fact", "bob's raw turn"], ["the bot's note"]
    cases = [
        ({"AND": [alice, {"agent_id": "bot"}]}, fact),
        ({"OR": [bob, {"agent_id": "bot"}]}, bobs + note),
        ({"OR": [alice, bob]}, fact + bobs),
        ({"user_id": {"in": [chats.alice, "nobody"]}}, fact),
        ({"user_id": "*"}, fact + bobs),
        ({"user_id": {"ne": chats.bob}}, fact + note),
        ({"agent_id": "bot"}, ["bob's raw turn", *note]),
        ({"agent_id": "bot", "user_id": "*"}, fact + bobs),
        ({"runId": "r1"}, fact),
        ({"OR": [{"app_id": "shop"}, {"run_id": "r1"}]}, [*fact, "bob's fact"]),
        ({"OR": [{"user_id": "*"}, {"agent_id": "*"}], "n": {"gte": 3, "lte": 5}}, fact + note),
        ({"user_id": "*", "OR": [{"metadata": {"team": "y"}}, {"n": 6}]}, bobs),
        ({"agent_id": "nobody"}, []),
    ]
    for filters, expected in cases:
        assert await chats.listed("v3", filters=filters) == expected, filters
        assert sorted(memory["memory"] for memory in await chats.as_mem0_client().exported(filters=filters)) == expected
    assert await chats.listed(agent_id="bot") == await chats.listed() == fact + bobs + note
    assert await chats.listed(**bob, filters={"OR": [alice, {"n": 3}]}) == []
    assert await chats.status("POST", "/v3/memories/", filters={"n": 3}) == 400


async def test_scores_across_banks_do_not_depend_on_the_shards(chats: Api, cluster: Cluster) -> None:
    on_two = await chats.search("bob's fact", agent_id="bot")
    await cluster.restart_shards()

    assert on_two == await chats.search("bob's fact", agent_id="bot")
    assert (on_two[0]["memory"], on_two[0]["user_id"], on_two[0]["score"] > 0.9) == ("bob's fact", chats.bob, True)


async def test_a_search_over_cold_banks_evicts_no_warm_one(empty_cluster: Cluster) -> None:
    await empty_cluster.add_shard()
    api = await empty_cluster.api("acme")
    await api.batch([{"text": f"note {n}", "user_id": f"user{n}"} for n in range(40)])
    await empty_cluster.restart_shards(shard_ram_bytes=60_000)
    [cache] = [shard.cache for shard in empty_cluster.shards]
    await api.texts("user7")
    warm = set(cache._banks)

    assert len(await api.listed()) == 40
    assert warm < set(cache._banks)
    assert cache.ram_bytes <= 60_000


@pytest.mark.parametrize("scope", [{}, {"user_id": "u0"}, {"agent_id": "bot"}])
async def test_pages_by_number_and_by_link_cover_each_memory_once(api: Api, scope: dict) -> None:
    rows = [{"text": f"n{n}", "user_id": f"u{n % 2}", "agent_id": "bot", "timestamp": n // 7} for n in range(46)]
    await api.batch(rows)
    everything = await api.as_mem0_client().call("POST", "/v2/memories/", user_id="*", filters=scope)
    pages = [await api.call("POST", "/v2/memories/", page=n, page_size=5, filters=scope) for n in range(1, 12)]
    linked, link = [], "/v2/memories/?page_size=5"
    while link:
        page = await api.call("POST", link, filters=scope)
        linked, link = linked + page["results"], page["next"]
        await api.ingest(f"meanwhile {len(linked)}", "u0", agent_id="bot")

    assert len(everything) == pages[0]["count"] == (23 if "user_id" in scope else 46)
    assert [memory for page in pages for memory in page["results"]] == linked == everything
    assert [memory["created_at"] for memory in linked] == sorted((m["created_at"] for m in linked), reverse=True)
    assert (pages[0]["previous"], pages[1]["previous"]) == (None, "http://test/v2/memories/?page=1&page_size=5")


async def test_each_client_gets_the_envelope_that_it_expects(api: Api) -> None:
    await api.batch([{"text": f"note {n}", "user_id": "ana", "metadata": {"odd": n % 2 == 1}} for n in range(620)])
    client, query = api.as_mem0_client(), {"query": "note", "user_id": "ana"}

    assert len(await client.call("GET", "/v1/memories/?user_id=ana")) == 620
    assert len(await client.call("GET", "/v1/memories/?user_id=ana&metadata={'odd': True}")) == 310
    assert len((await client.call("GET", "/v1/memories/?user_id=ana&output_format=v1.1"))["results"]) == 620
    assert len((await client.call("POST", "/v2/memories/?page=1&page_size=7", page_size=3))["results"]) == 7
    assert len((await api.call("GET", "/v1/memories/?user_id=ana"))["results"]) == 100
    assert len(await client.call("POST", "/v1/memories/search/", limit=300, **query)) == 300
    assert len(await api.call("POST", "/v2/memories/search/", output_format="v1.0", **query)) == 10
    assert (await api.search("note", user_id="ana", fields=["memory"]))[0].keys() == {"id", "memory", "score"}
    assert await api.search("zebra crossing", user_id="ana", threshold=0.3) == []
    assert (await client.call("POST", "/v1/memories/", messages="x", user_id="ana"))[0]["status"] == "SUCCEEDED"


async def test_ping_reports_the_keys_project_or_echoes_the_callers(api: Api) -> None:
    async def ping(caller: Api, query: str = "") -> tuple[str, str]:
        answer = ok(await caller.http.get(f"http://test//v1/ping/?{query}"))
        return answer["org_id"], answer["project_id"]

    assert await ping(api) == ("default_org", "default_project")
    assert await ping(api, "org_id=o&project_id=p") == ("o", "p")
    assert await ping(await api.new_key(project_id="shop")) == ("default_org", "shop")
    for path in ("/v1/summary/", "/v2/entities/user/ana/profile/", "/v2/profiles/jobs/"):
        assert "not supported" in (await api.refusal("POST", path))[1]
