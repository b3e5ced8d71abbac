import asyncio
from datetime import UTC, datetime, timedelta

from tests.support.cluster import Api, Cluster

ADD = "/v3/memories/add/"
TODAY = datetime.now(UTC).date()


def turns(*contents: object) -> list[dict]:
    return [{"role": ("user", "assistant")[place % 2], "content": content} for place, content in enumerate(contents)]


async def test_a_users_turn_is_the_memory_and_the_reply_helps_to_find_it(api: Api) -> None:
    await api.add("Lunch was good", user_id="ana")
    messages = [{"role": "system", "content": "Be brief"}, *turns("Yes, book it", "Your flight to Osaka is booked")]
    added = await api.call("POST", ADD, messages=messages, user_id="ana", run_id="r1")
    [memory] = added["results"]

    assert (added["status"], added["extraction"], memory["event"]) == ("SUCCEEDED", "verbatim", "ADD")
    assert (memory["data"], memory["run_id"], memory["session_id"]) == ({"memory": "Yes, book it"}, "r1", "r1")
    assert (await api.search("Osaka flight", "v3", user_id="ana"))[0]["id"] == memory["id"]
    assert (await api.get(memory["id"]))["input"] == messages[1:]
    assert await api.texts() == ["Lunch was good", "Yes, book it"]
    assert (await api.call("GET", f"/v1/event/{added['event_id']}/"))["results"][0]["data"] == memory["data"]


async def test_which_turns_are_stored(api: Api) -> None:
    tools = [{"role": "assistant", "content": None, "tool_calls": [{}]}, {"role": "tool", "content": "42"}]
    parts = [{"type": "text", "text": "one"}, {"type": "image_url", "image_url": {"url": "https://x.invalid"}}, "two"]
    cases = [
        ({"messages": [*turns("q", "a"), *tools], "infer": False}, ["a", "q"]),
        ({"messages": [{"role": "Assistant", "content": "a"}]}, ["a"]),
        ({"messages": turns(parts)}, ["one\ntwo"]),
        ({"messages": {"role": "user", "content": {"type": "text", "text": "part"}}}, ["part"]),
        ({"messages": "bare"}, ["bare"]),
        ({"text": "text"}, ["text"]),
    ]
    for number, (body, stored) in enumerate(cases):
        await api.call("POST", "/v1/memories/", filters={"AND": [{"user_id": number}]}, **body)
        assert await api.listed(user_id=number) == stored


async def test_an_add_that_would_store_nothing_or_the_wrong_thing_is_refused(api: Api, cluster: Cluster) -> None:
    cases = [
        ({"messages": []}, "nothing to store"),
        ({"messages": [{"role": "system", "content": "x"}, {"role": "user", "content": " "}]}, "nothing to store"),
        ({"messages": turns([{"type": "image_url"}])}, "nothing to store"),
        ({"messages": [{"role": "Caroline", "content": "x"}]}, "messages[0]"),
        ({"messages": None}, "`messages` or `text`"),
        ({"text": "y"}, "`messages` or `text`"),
        ({"user_id": None}, "at least one"),
        ({"user_id": "*"}, "user_id"),
        ({"userId": "bob"}, "twice"),
        ({"filters": {"team": "x"}}, "team"),
        ({"includes": "food"}, "RETENTIVE_EXTRACTION_MODEL"),
        ({"excludes": "cards", "infer": False}, "RETENTIVE_EXTRACTION_MODEL"),
        ({"custom_instructions": "no cards"}, "RETENTIVE_EXTRACTION_MODEL"),
        ({"project_name": "shop"}, "project_id"),
        ({"expiration_date": "03/04/2031"}, "expiration_date"),
        ({"messages": "x" * 1_000_001}, "1,000,000"),
        ({"messages": ["x"] * 10_001}, "10,000"),
    ]
    for body, cause in cases:
        status, detail = await api.refusal("POST", ADD, **{"messages": "x", "user_id": "ana"} | body)
        assert (status, cause in detail) == (400, True), detail
    assert cluster.count("memories") == 0


async def test_twenty_identical_adds_at_once_store_one_memory(api: Api, cluster: Cluster) -> None:
    ids = await asyncio.gather(*(api.add(turns("I like tea", "Noted"), user_id="ana") for _ in range(20)))

    assert (len(set(ids)), cluster.count("memories"), await api.entities()) == (1, 1, {"user:ana": 1})
    assert len(await api.call("GET", f"/v1/memories/{ids[0]}/history/")) == 1


async def test_a_growing_conversation_stores_each_turn_once(api: Api) -> None:
    said = ["Hello", "Tea?", "Yes", "Cake?", "Yes", "Here you are"]
    for length in (1, 2, 3, 5, 6):
        await api.add(turns(*said[:length]), user_id="ana")

    assert await api.listed(user_id="ana") == ["Hello", "Yes", "Yes"]


async def test_metadata_never_changes_the_owner(api: Api) -> None:
    memory_id = await api.add("mine", user_id="ana", metadata={"user_id": "bob"})
    await api.call("PUT", f"/v1/memories/{memory_id}/", metadata={"user_id": "bob", "agent_id": "bot"})

    assert (await api.listed(user_id="bob"), await api.listed(agent_id="bot")) == ([], [])
    assert await api.listed(user_id="ana", metadata={"user_id": "bob"}) == ["mine"]


async def test_expiry_hides_a_memory_after_its_day_and_a_repeat_revives_it(api: Api, cluster: Cluster) -> None:
    await api.add("today", user_id="ana", expiration_date=str(TODAY + timedelta(days=1)))
    stale = await api.add("stale", user_id="ana", expiration_date=str(TODAY - timedelta(days=1)))
    await cluster.restart_shards()

    assert await api.listed() == await api.listed(user_id="ana") == await api.texts() == ["today"]
    assert [hit["memory"] for hit in await api.search("stale", user_id="ana", top_k=1)] == ["today"]
    assert await api.listed(show_expired=True, filters={"expiration_date": {"lt": str(TODAY)}}) == ["stale"]
    assert (await api.get(stale))["expiration_date"] == str(TODAY - timedelta(days=1))
    assert await api.add("stale", user_id="ana", categories=["old"]) == stale
    assert await api.listed(user_id="ana", categories=["old"]) == ["stale"]


async def test_a_timestamp_backdates_and_orders_the_list(api: Api) -> None:
    await api.add("now", user_id="ana")
    old = await api.get(await api.add("then", user_id="ana", timestamp=1_700_000_000))

    assert (old["created_at"], old["structured_attributes"]["day_of_week"]) == ("2023-11-14T22:13:20Z", "tuesday")
    assert [memory["memory"] for memory in (await api.call("GET", "/v1/memories/"))["results"]] == ["now", "then"]
    assert await api.listed(start_date="2023-11-14", end_date="2023-11-14") == ["then"]


async def test_a_repeat_of_an_edited_memory_is_a_new_one(api: Api) -> None:
    first = await api.ingest("I live in Paris")
    await api.call("PUT", f"/v1/memories/{first}/", text="I live in Berlin")
    second = await api.ingest("I live in Paris")

    assert first != second == await api.ingest("I live in Paris")
    assert await api.texts() == ["I live in Berlin", "I live in Paris"]
