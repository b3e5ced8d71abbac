from tests.support.cluster import Api, Cluster


async def test_events_come_newest_first_and_within_the_keys_ties(api: Api, cluster: Cluster) -> None:
    memory_id = await api.add("one", user_id="ana")
    await api.ingest("two", "bob")
    elsewhere = await api.call("POST", "/v1/memories/", text="three", user_id="ana", project_id="other")
    await api.call("PUT", f"/v1/memories/{memory_id}/", text="edited")
    await api.call("POST", "/v1/memories/consolidate/")

    async def types(caller: Api, query: str = "") -> list[str]:
        return [event["event_type"] for event in (await caller.call("GET", f"/v1/events/?{query}"))["results"]]

    assert await types(api) == ["CONSOLIDATE", "UPDATE", "ADD", "ADD", "ADD"]
    assert await types(api, "page=2&page_size=1") == ["UPDATE"]
    assert await types(api.as_mem0_client()) == ["UPDATE", "ADD", "ADD"]
    assert await types(await api.new_key(user_id="bob")) == ["ADD"]
    path = f"/v1/event/{elsewhere['event_id']}/"
    event = await api.call("GET", path)
    assert (event["id"][:4], event["status"], event["latency"] > 0) == ("evt_", "SUCCEEDED", True)
    strangers = [
        await api.new_key(project_id="default_project"),
        await api.new_key(user_id="bob"),
        await cluster.api("globex"),
    ]
    assert [await stranger.status("GET", path) for stranger in strangers] == [404] * 3


async def test_the_count_may_stop_one_past_the_page(api: Api) -> None:
    for number in range(4):
        await api.ingest(f"note {number}")
    pages = [await api.call("GET", f"/v1/events/?count_all=false&page_size=2&page={page}") for page in (1, 2)]

    assert [(page["count"], bool(page["next"])) for page in pages] == [(3, True), (4, False)]
