import json

import pytest

from tests.support.cluster import Api, Cluster


@pytest.mark.parametrize("query", ["user_id=ana", "user_id=ana&metadata={'batch': True}"])
async def test_delete_all_takes_all_of_one_user_and_nothing_else(api: Api, cluster: Cluster, query: str) -> None:
    for start in range(0, 2500, 500):
        same_words = [{"text": "x", "user_id": "ana", "metadata": {"batch": True, "n": start + n}} for n in range(500)]
        [last, *_] = await api.batch(same_words)
    await api.call("PUT", f"/v1/memories/{last}/", text="edited", expiration_date="2001-01-01")
    await api.batch([{"text": "bob's", "user_id": "bob"}, {"text": "elsewhere", "user_id": "ana", "project_id": "p"}])
    erased = await api.call("DELETE", f"/v1/memories/?{query}")

    assert (erased["deleted_count"], cluster.count("memories")) == (2500, 2)
    assert (await api.listed(), await api.entities()) == (["bob's"], {"user:ana": 1, "user:bob": 1})
    assert (await api.call("GET", f"/v1/event/{erased['event_id']}/"))["status"] == "SUCCEEDED"
    history = await api.call("GET", f"/v1/memories/{last}/history/")
    assert [(entry["event"], entry["new_memory"]) for entry in history] == [
        ("ADD", None),
        ("UPDATE", None),
        ("DELETE", None),
    ]
    assert cluster.sql("SELECT count(sealed_content) FROM history") == [(0,)]


async def test_a_doubtful_delete_deletes_nothing(api: Api, cluster: Cluster) -> None:
    memory_id = await api.add("kept", user_id="bob", metadata={"k": "v"})
    tied = await api.new_key(user_id="bob")
    refused = {
        "/v1/memories/": 400,
        "/v1/memories/?org_id=default_org&project_id=default_project&source=CLI": 400,
        "/v1/memories/?user_id=": 400,
        "/v1/memories/?user_id=bob&memoryId=x": 400,
        "/v1/memories/?user_id=bob&user_id=ana": 400,
        "/v1/memories/?user_id=bob&metadata=[object Object]": 400,
        "/v1/memories/?user_id=bob&project_name=other": 400,
        "/v1/memories/?filters={}": 400,
        "/v1/memories/?filters={'AND': []}": 400,
        "/v1/memories/?filters={'OR': [{}, {'user_id': 'ana'}]}": 400,
        "/v1/memories//?user_id=bob": 404,
        f"/v1/memories/{memory_id}/?agent_id=bot": 400,
        f"/v1/memories/{memory_id}/?project_id=other": 404,
        "/v2/entities/user/bob": 400,
        "/v2/entities/user/*/": 400,
        "/v2/entities/user/bob/?agent_id=bot": 400,
    }
    for caller in (api, tied):
        assert {path: await caller.status("DELETE", path) for path in refused} == refused
    assert await api.status("DELETE", "/v1/memories/?user_id=bob", memory_id="x") == 400
    assert (await api.call("DELETE", "/v1/memories/?user_id=bob&metadata={'k': 'other'}"))["deleted_count"] == 0
    assert await api.listed() == ["kept"]


async def test_wildcards_delete_what_has_the_field_and_all_four_the_project(api: Api) -> None:
    await api.add("user's", user_id="ana", agent_id="bot")
    await api.add("agent's", agent_id="bot")
    await api.add("run's", user_id="bob", run_id="r")
    await api.add("app's", app_id="app")
    await api.add("elsewhere", user_id="ana", project_id="other")
    client = api.as_mem0_client()

    await client.call("DELETE", "/v1/memories/?agent_id=bot")
    assert await api.listed() == ["app's", "run's", "user's"]
    await client.call("DELETE", "/v1/memories/?filters={'run_id': '*'}")
    assert await api.listed() == ["app's", "user's"]
    await client.call("DELETE", "/v1/memories/?user_id=*&agent_id=*&app_id=*&run_id=*")
    assert (await api.listed(), await api.listed(project_id="other")) == ([], ["elsewhere"])


async def test_a_deleted_memorys_words_are_nowhere_afterwards(api: Api, cluster: Cluster) -> None:
    said = ["My locker code is zanzibar", "Noted: zanzibar", "Thanks", "Anything else?"]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    added = await api.call("POST", "/v3/memories/add/", messages=messages, user_id="ana")
    older, thanks = (memory["id"] for memory in added["results"])
    survivor = await api.add("My locker code is zanzibar.", user_id="ana")
    await api.call("PUT", f"/v1/memories/{survivor}/", text="My locker code is zanzibar!")
    await api.call("POST", "/v1/feedback/", memory_id=survivor, feedback="NEGATIVE", feedback_reason="not zanzibar")
    assert (await api.call("POST", "/v1/memories/consolidate/", user_id="ana"))["consolidated_count"] == 1
    export = await api.call("POST", "/v1/exports/", include_merged=True)

    assert (await api.call("DELETE", f"/v1/memories/{survivor}/?delete_linked=true"))["cascade_count"] == 1
    for _ in ("warm", "reloaded"):
        seen = [
            await api.search("zanzibar", user_id="ana", include_merged=True),
            await api.call("GET", "/v1/memories/?include_merged=true&show_expired=true"),
            await api.call("POST", "/v1/exports/get/", export_id=export["id"]),
            await api.call("GET", "/v1/events/"),
            await api.get(thanks),
            *[await api.call("GET", f"/v1/memories/{memory_id}/history/") for memory_id in (older, thanks, survivor)],
        ]
        assert "zanzibar" not in json.dumps(seen)
        assert seen[0][0]["score"] < 0.3
        await cluster.restart_shards()
    assert seen[4]["input"] == messages[2:]
    assert [entry["event"] for entry in seen[-1]] == ["ADD", "UPDATE", "DELETE"]
    assert await api.status("GET", f"/v1/memories/{survivor}/") == 404
    assert cluster.sql("SELECT count(sealed_content) FROM history") == [(0,)]
