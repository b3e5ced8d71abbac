import asyncio
import re

import pytest

from loadtests.texts import statements
from tests.support.cluster import Api, Cluster, eventually, ok

FACTS = ["I live in Berlin", "My dog is called Biscuit", "I am allergic to peanuts", "The deploy runs on Fridays"]


async def test_a_memory_is_found_by_meaning_with_the_documented_fields(api: Api) -> None:
    stored = ok(
        await api.post("ingest", text="I am allergic to peanuts", user_id="ana", kind="Fact", metadata={"a": [1]})
    )
    await api.batch([{"text": text, "user_id": "ana"} for text in FACTS if "peanuts" not in text])
    answer = ok(await api.post("query", query="which foods must I avoid?", user_id="ana", top_k=3))

    assert re.fullmatch(r"mem_[0-9a-f]{32}", stored["id"])
    assert stored.pop("latency_ms") > 0
    assert stored == {
        "id": stored["id"],
        "status": "indexed",
        "user_id": "ana",
        "project_id": "default_project",
        "kind": "fact",
    }
    assert answer.keys() == {"results", "answer", "latency_ms"}
    assert answer["answer"] is None
    best = answer["results"][0]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", best.pop("created_at"))
    assert best == {
        "id": stored["id"],
        "text": FACTS[2],
        "score": best["score"],
        "kind": "fact",
        "metadata": {"a": [1]},
    }


async def test_scores_fall_lie_within_bounds_and_ignore_top_k(api: Api) -> None:
    texts = statements(1)
    await api.batch([{"text": next(texts), "user_id": "ana"} for _ in range(300)])
    many = await api.query("who repaired the piano?", top_k=100)
    scores = [result["score"] for result in many]

    assert len(many) == 100
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] <= scores[0] <= 1
    assert await api.query("who repaired the piano?") == many[:5]


async def test_a_retry_stores_nothing_twice_but_other_metadata_is_another_memory(api: Api, cluster: Cluster) -> None:
    ids = await asyncio.gather(*(api.ingest("same", metadata={"a": 1, "b": 2}) for _ in range(20)))
    [before] = await api.query("same")

    assert set(ids) == {await api.ingest("same", " ana ", metadata={"b": 2, "a": 1})}
    assert await api.query("same") == [before]
    assert (cluster.count("memories"), cluster.count("history")) == (1, 1)
    variants = [{"metadata": {"a": 2}}, {"kind": "code"}, {"run_id": "r"}, {"agent_id": "r"}, {"timestamp": 5}, {}]
    assert len({*ids, *[await api.ingest("same", **variant) for variant in variants]}) == 7


async def test_a_repeat_counts_as_the_latest_statement(api: Api, cluster: Cluster) -> None:
    for source in ("first", "second", "first"):
        await api.ingest("I live in Paris", metadata={"source": source})
    await cluster.restart_shards()

    assert [result["metadata"]["source"] for result in await api.query("Paris")] == ["first", "second"]


async def test_text_and_metadata_return_exactly_after_a_reload(api: Api, cluster: Cluster) -> None:
    text = "  \ttabs\r\nNUL \0 e\u0301 \ufeff 🧠 '); DROP TABLE memories; -- <b>\\ "
    metadata = {"big": 2**80, "float": 0.1, "nul\0": "\0", "nested": [{"x": None}], "user_id": "bob"}
    await api.ingest(text, "o'brien/%s 日本", metadata=metadata)
    await cluster.restart_shards()

    [found] = await api.query("tabs", "o'brien/%s 日本", filters={"big": 2**80})
    assert (found["text"], found["metadata"]) == (text, metadata)
    assert await api.texts("bob") == []


async def test_the_longest_scope_ids_can_be_stored(api: Api) -> None:
    ids = {
        name: "".join(chr(0x20000 + n * 97 + len(name)) for n in range(256))
        for name in ("user_id", "org_id", "project_id")
    }
    await api.ingest("wide", **ids)

    assert await api.texts(**ids) == ["wide"]


@pytest.mark.parametrize(
    "filler", [" ".join(next(statements(n)) for n in range(380)), "今天天气很好我们去公园散步" * 2300]
)
async def test_the_last_sentence_of_a_long_text_finds_it_once(api: Api, filler: str) -> None:
    long_id = await api.ingest(filler[:31_900] + ". My cardiologist prescribed beta blockers.")
    await api.batch([{"text": text, "user_id": "ana"} for text in FACTS])
    results = await api.query("what heart medication do I take?")

    assert results[0]["id"] == long_id
    assert len({result["id"] for result in results}) == 5


@pytest.mark.parametrize("timestamp", [1683554160, "1683554160", "2023-05-08T13:56:00Z", "2023-05-08 15:56+02:00"])
async def test_a_timestamp_sets_created_at(api: Api, timestamp: object) -> None:
    await api.ingest("then", timestamp=timestamp)
    await api.ingest("now")

    [found] = await api.query("then", filters={"created_at": "2023-05-08"})
    assert found["created_at"] == "2023-05-08T13:56:00Z"


async def test_filters_apply_before_the_top_k(api: Api) -> None:
    await api.batch([{"text": f"The login service failed {n} times", "user_id": "ana"} for n in range(300)])
    await api.ingest("Bananas are yellow", metadata={"service": "auth-api"}, kind="fact", agent_id="bot")

    for narrowing in ({"filters": {"service": "auth-api"}}, {"filters": {"kind": "fact"}}, {"agent_id": "bot"}):
        assert [result["text"] for result in await api.query("login failed", top_k=1, **narrowing)] == [
            "Bananas are yellow"
        ]


async def test_a_batch_over_many_users_answers_in_order(api: Api) -> None:
    memories = [{"text": f"fact {n}", "user_id": n % 20} for n in range(60)]
    ids = await api.batch([*memories, memories[0]])

    assert ids[-1] == ids[0]
    for user in range(20):
        found = {result["text"]: result["id"] for result in await api.query("fact", str(user))}
        assert found == {f"fact {n}": ids[n] for n in range(user, 60, 20)}


async def test_one_bad_item_fails_a_batch_whole_and_is_named(api: Api, cluster: Cluster) -> None:
    response = await api.post("ingest/batch", memories=[{"text": "a", "user_id": "ana"}, {"text": "b", "user_id": " "}])

    assert (response.status_code, response.json()) == (
        400,
        {"detail": "In `memories[1]`: `user_id` must not be blank."},
    )
    assert cluster.count("memories") == 0


async def test_forgetting_a_memory_leaves_no_trace_in_results(api: Api, cluster: Cluster) -> None:
    await api.batch([{"text": text, "user_id": "ana"} for text in FACTS])
    before = await api.query("Where is my dog in Berlin?")
    memory_id = await api.ingest("My dog ran around Berlin")

    assert await api.forget(memory_id=memory_id) == {
        "status": "deleted",
        "memory_id": memory_id,
        "user_id": "ana",
        "deleted_count": 1,
    }
    assert await api.query("Where is my dog in Berlin?") == before
    assert (await api.delete(memory_id=memory_id)).status_code == 404
    assert cluster.sql("SELECT event FROM history WHERE memory_id = %s ORDER BY id", memory_id) == [
        ("ADD",),
        ("DELETE",),
    ]
    assert cluster.count("memories") == len(FACTS)


async def test_forgetting_a_user_reaches_every_project_unless_narrowed(api: Api, cluster: Cluster) -> None:
    for project in ("one", "two", "three"):
        await api.ingest("private", project_id=project)
    await api.ingest("stays", "bob")

    assert (await api.forget(user_id="ana", project_id="one"))["deleted_count"] == 1
    assert await api.texts(project_id="two") == ["private"]
    assert await api.forget(user_id="ana") == {
        "status": "deleted",
        "memory_id": None,
        "user_id": "ana",
        "deleted_count": 2,
    }
    assert await api.texts(project_id="two") == []
    assert (await api.forget(user_id="ana"))["deleted_count"] == 0
    assert cluster.sql("SELECT user_id FROM banks") == [("bob",)]
    assert cluster.count("history") == 1
    await api.ingest("afresh", project_id="two")
    assert await api.texts(project_id="two") == ["afresh"]


async def test_a_doubtful_forget_deletes_nothing(api: Api) -> None:
    await api.ingest("keep me")
    doubtful = [
        "",
        "memory_id=",
        "memory_id=*",
        "memory_id=%20",
        "memoryId=x",
        "project_id=",
        "user_id=bob",
        "agent_id=a",
        "x=%ff",
    ]

    for extra in doubtful:
        response = await api.http.delete(f"/v1/blink/forget?{'user_id=ana&' * bool(extra)}{extra}")
        assert response.status_code == 400, extra
    in_body = await api.http.request("DELETE", "/v1/blink/forget?user_id=ana", json={"memory_id": "mem_1"})
    assert in_body.status_code == 400
    assert (await api.delete(user_id="*")).status_code == 400
    assert await api.texts() == ["keep me"]


async def test_synthesize_quotes_the_supporting_sentence_or_says_there_is_none(api: Api) -> None:
    notes = "We met on Monday and talked through the roadmap for a long time. " * 3
    cited = await api.ingest(notes + "The staging database password rotates every March. Lunch was late.")
    await api.ingest("My dog is called Biscuit")

    answer = ok(
        await api.post("query", query="When does the database password rotate?", user_id="ana", mode="synthesize")
    )
    assert answer["answer"] == "The staging database password rotates every March."
    assert (answer["answer_mode"], answer["citations"]) == ("extractive", [cited])
    for user in ("ana", "nobody"):
        answer = ok(await api.post("query", query="What is the capital of Peru?", user_id=user, mode="synthesize"))
        assert (answer["answer"], answer["citations"]) == ("Nothing relevant is stored.", [])


async def test_health_is_503_until_every_partition_has_a_shard(empty_cluster: Cluster) -> None:
    api = await empty_cluster.api("acme")
    assert (await api.http.get("/health")).status_code == 503
    await empty_cluster.add_shard()

    async def healthy() -> bool:
        return (await api.http.get("/health", headers={"Authorization": ""})).json() == {"status": "ok"}

    await eventually(healthy)
