from tests.support.cluster import Api, Cluster


async def story(api: Api, memory_id: str) -> list[tuple]:
    history = await api.call("GET", f"/v1/memories/{memory_id}/history/")
    return [(entry["event"], entry["old_memory"], entry["new_memory"]) for entry in history]


async def test_an_update_changes_only_what_it_gives(api: Api, cluster: Cluster) -> None:
    memory_id = await api.add("I drive a Volvo", user_id="ana", metadata={"a": 1}, expiration_date="2999-01-01")
    await api.add("I drink tea", user_id="ana")
    path = f"/v1/memories/{memory_id}/"
    updated = await api.call("PUT", path, memory="I keep bees")

    assert (updated["id"], updated["metadata"], updated["expiration_date"]) == (memory_id, {"a": 1}, "2999-01-01")
    assert updated["updated_at"] > updated["created_at"]
    await api.call("PUT", path, metadata={"b": 2}, expiration_date=None, timestamp="2020-01-01")
    await cluster.restart_shards()
    [best, _] = await api.search("honey and hives", user_id="ana")
    assert (best["memory"], best["metadata"], best["expiration_date"]) == ("I keep bees", {"b": 2}, None)
    assert best["created_at"] == "2020-01-01T00:00:00Z"
    assert await story(api, memory_id) == [
        ("ADD", None, "I drive a Volvo"),
        ("UPDATE", "I drive a Volvo", "I keep bees"),
        ("UPDATE", "I keep bees", "I keep bees"),
    ]
    for body in ({}, {"text": " "}, {"text": "x", "agent_id": "bot"}):
        assert await api.status("PUT", path, **body) == 400
    assert await api.status("PUT", "/v1/memories/nothing/", text="x") == 404


async def test_an_immutable_memory_can_only_be_deleted(api: Api) -> None:
    memory_id = await api.add("fixed", user_id="ana", immutable=True)

    assert "immutable" in (await api.refusal("PUT", f"/v1/memories/{memory_id}/", text="changed"))[1]
    assert await api.status("POST", "/v3/memories/add/", messages="fixed", user_id="ana", categories=["new"]) == 400
    assert await api.add("fixed", user_id="ana") == memory_id
    await api.call("DELETE", f"/v1/memories/{memory_id}/")
    assert await api.listed() == []


async def test_a_batch_over_users_and_shards_is_all_or_nothing(api: Api, cluster: Cluster) -> None:
    users = [*map(cluster.user_on, cluster.shards), "ana"]
    ids = [await api.add(f"old {user}", user_id=user, metadata={"kept": 1}) for user in users]
    fixed = await api.add("fixed", user_id=users[1], immutable=True)
    items, before = [{"memory_id": memory_id, "text": "new"} for memory_id in ids], await api.listed()

    for method in ("PUT", "DELETE"):
        status, detail = await api.refusal(method, "/v1/batch/", memories=[*items, {"memory_id": "mem_x", "text": "x"}])
        assert (status, "mem_x" in detail) == (404, True)
        assert await api.status(method, "/v1/batch/", memories=items * 334) == 400
    assert await api.status("PUT", "/v1/batch/", memories=[*items, {"memory_id": fixed, "text": "x"}]) == 400
    assert await api.listed() == before

    assert (await api.call("PUT", "/v1/batch/", memories=items))["message"] == "Successfully updated 3 memories"
    assert await api.listed(metadata={"kept": 1}) == ["new"] * 3
    targets = [ids[0], {"memory_id": {"memory_id": ids[1]}}, {"memory_id": ids[2]}, ids[0]]
    assert (await api.call("DELETE", "/v1/batch/", memories=targets))["message"] == "Successfully deleted 3 memories"
    assert await api.listed() == ["fixed"]
    events = [
        (e["event_type"], e["status"], e["memory_count"]) for e in (await api.call("GET", "/v1/events/"))["results"]
    ]
    assert events[:3] == [
        ("BATCH_DELETE", "SUCCEEDED", 3),
        ("BATCH_UPDATE", "SUCCEEDED", 3),
        ("BATCH_UPDATE", "FAILED", 0),
    ]


async def test_feedback_moves_a_score_a_little_and_flags_a_memory(api: Api) -> None:
    ids = [await api.add("The office wifi is slow", user_id="ana", metadata={"n": n}) for n in range(3)]
    plain = (await api.search("slow internet", user_id="ana"))[0]["score"]
    await api.call("POST", "/v1/feedback/", memory_id=ids[0], feedback="positive", feedback_reason=None)
    given = await api.call("POST", "/v1/feedback/", memory_id=ids[2], feedback="VERY_NEGATIVE", feedback_reason="stale")
    found = await api.search("slow internet", user_id="ana")

    assert (given["id"][:3], [hit["id"] for hit in found]) == ("fb_", ids)
    assert 0.8 * plain < found[2]["score"] < plain == found[1]["score"] < found[0]["score"] < 1.1 * plain
    [flagged] = (await api.call("GET", "/v1/memories/?flagged=true"))["results"]
    assert (flagged["id"], flagged["feedback_reason"]) == (ids[2], "stale")
    await api.call("POST", "/v1/feedback/", memory_id=ids[2], feedback=None)
    assert await api.listed(flagged=True) == []
    assert await api.status("POST", "/v1/feedback/", memory_id=ids[0], feedback="MEH") == 400
