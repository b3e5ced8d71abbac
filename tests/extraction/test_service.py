import asyncio
import json
import random
import re
from collections.abc import Awaitable, Callable

import pytest

from serve_app.desk.jobs import JobRunner
from serve_app.gateway import retries
from serve_app.routes.governance import ORGS
from tests.support.chats import chat
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Providers, Refuse, Seen
from tests.support.wire_formats import Say

PROJECT = f"{ORGS}/default_org/projects/default_project"
ANA = {"user_id": "ana"}


@pytest.fixture
async def api(cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch) -> Api:
    monkeypatch.setattr(retries, "PAUSES_S", (0,))
    return await cluster.api("acme", extraction_model="ollama/reader")


def quoted(seen: Seen, tag: str) -> list[dict]:
    lines = re.search(f"<{tag}>\n(.*?)</{tag}>", seen.body["messages"][1]["content"], re.DOTALL)[1]
    return [json.loads(line) for line in lines.splitlines()]


def draws(*texts: str, replacing: str = "", after: asyncio.Event | None = None) -> Callable[[Seen], Awaitable[Say]]:
    async def answer(seen: Seen) -> Say:
        if after:
            await after.wait()
        replaces = [fact["n"] for fact in quoted(seen, "known_facts") if replacing and replacing in fact["text"]]
        facts = [{"text": text, "turns": [1], "replaces": replaces} for text in texts]
        return Say(f"```json\n{json.dumps({'facts': facts})}\n```")

    return answer


async def add(api: Api, messages: object, **body: object) -> dict:
    """Through the route that waits for the facts."""
    return await api.call("POST", "/v1/memories/", messages=messages, **ANA | body)


async def settled(api: Api, event_id: str) -> dict:
    async def is_over() -> bool:
        return (await api.call("GET", f"/v1/event/{event_id}/"))["status"] != "PENDING"

    await eventually(is_over)
    return await api.call("GET", f"/v1/event/{event_id}/")


async def test_facts_replace_the_turns_which_are_kept(api: Api, cluster: Cluster, providers: Providers) -> None:
    proceed = asyncio.Event()
    await api.call("PATCH", PROJECT, custom_instructions="Note pets.", exclusion_prompt="health")
    providers.will(draws("Has a cat called Miso", "Lives in Oslo", after=proceed))
    said = [{"role": "user", "content": "Miso, my cat, loves Oslo"}, {"role": "assistant", "content": "Sweet!"}]
    options = {"run_id": "r1", "metadata": {"a": 1}, "categories": ["pets"], "expiration_date": "2999-01-01"}

    added = await api.call("POST", "/v3/memories/add/", messages=said, excludes=["money"], **ANA, **options)
    event = await api.call("GET", f"/v1/event/{added['event_id']}/")
    assert (added["status"], added["extraction"], event["status"]) == ("PENDING", "llm", "PENDING")
    assert await api.listed(**ANA) == ["Miso, my cat, loves Oslo"]
    proceed.set()
    event = await settled(api, added["event_id"])

    facts = ["Has a cat called Miso", "Lives in Oslo"]
    assert (event["status"], [result["data"]["memory"] for result in event["results"]]) == ("SUCCEEDED", facts)
    assert re.search("Note pets.*health; money", providers.seen[0].body["messages"][0]["content"], re.DOTALL)
    await cluster.restart_shards()
    assert await api.listed(**ANA) == await api.listed() == await api.texts() == facts
    fact, turn = await api.get(event["results"][0]["id"]), await api.get(added["results"][0]["id"])
    assert (options | {"source_turn_ids": [turn["id"]], "kind": "fact"}).items() <= fact.items()
    assert (turn["lifecycle_state"], turn["input"]) == ("distilled", said)
    assert (await api.call("GET", "/api/usage"))["models"]["ollama/reader"]["requests"] == 1

    exported = await api.exported(include_merged=True)
    elsewhere = api.with_key(cluster.tenants.create_key("other"))
    await elsewhere.call("POST", "/v1/memories/import/", memories=exported)
    assert await elsewhere.exported(include_merged=True) == exported


async def test_superseding_follows_the_latest_statement_and_deletion(api: Api, providers: Providers) -> None:
    async def current() -> list[str]:
        await chat(api, "ollama", "Where do I live?", memory=ANA | {"store": False})
        return re.findall(r"Lives in (\w+)", providers.seen[-1].text)

    async def move(city: str, **body: object) -> str:
        providers.will(draws(f"Lives in {city}", replacing="Lives in"))
        return (await add(api, f"I live in {city}", **body))["results"][0]["id"]

    paris, berlin = await move("Paris"), await move("Berlin", run_id="later")
    assert [(hit["id"], hit.get("replaced_by")) for hit in await api.query("Do I live in a city?")] == [
        (berlin, None),
        (paris, berlin),
    ]
    assert ((await api.get(paris))["lifecycle_state"], await current()) == ("superseded", ["Berlin"])
    assert await api.listed(latest_only=True, **ANA) == ["Lives in Berlin"]
    assert (await move("Paris"), await current()) == (paris, ["Paris"])
    rome = await move("Rome")
    await api.forget(memory_id=paris)
    assert ((await api.get(berlin))["replaced_by"], await current()) == (rome, ["Rome"])
    await api.forget(memory_id=rome)
    assert await current() == ["Berlin"]
    await move("Lima", timestamp="2001-01-01")
    await move("Quito", agent_id="travel")
    assert (await api.get(berlin))["lifecycle_state"] == "active"


async def test_deleting_a_fact_erases_its_turn_and_a_turn_its_facts(api: Api, providers: Providers) -> None:
    async def everything() -> list[str]:
        return sorted(memory["memory"] for memory in await api.exported(include_merged=True))

    providers.will(draws("Takes lithium", "Likes tea"), draws("Keeps bees", "Sells honey"))
    lithium, _ = (await add(api, "I take lithium with my tea"))["results"]
    bees, _ = (await add(api, "I keep bees and sell the honey"))["results"]

    assert (await api.forget(memory_id=lithium["id"]))["deleted_count"] == 2
    assert await everything() == ["I keep bees and sell the honey", "Keeps bees", "Likes tea", "Sells honey"]
    await api.forget(memory_id=(await api.get(bees["id"]))["source_turn_ids"][0])
    assert await everything() == ["Likes tea"]
    assert "lithium" not in json.dumps(await api.call("GET", "/v1/events/"))


async def test_what_is_forgotten_while_the_model_reads_does_not_come_back(
    api: Api, cluster: Cluster, providers: Providers
) -> None:
    proceed = asyncio.Event()
    providers.will(draws("Has a secret", after=proceed), draws("Is Bob", after=proceed), draws("Likes tea"))
    added = await api.call("POST", "/v3/memories/add/", messages=["My secret", "I like tea"], **ANA)
    await eventually(lambda: providers.seen)
    await api.add("I am Bob", user_id="bob")
    await eventually(lambda: len(providers.seen) == 2)

    await api.forget(memory_id=added["results"][0]["id"])
    await api.forget(user_id="bob")
    proceed.set()

    assert (await settled(api, added["event_id"]))["status"] == "SUCCEEDED"
    assert [memory["memory"] for memory in await api.exported()] == ["Likes tea"]
    assert cluster.count("extractions") == 0


async def test_if_the_model_fails_the_turns_stay_and_the_event_says_so(
    api: Api, cluster: Cluster, providers: Providers
) -> None:
    providers.will(Refuse(400, "Cannot read 'I like figs'"), "I would rather not.", Refuse(429), draws("Likes nuts"))
    refused, garbled, retried = [await add(api, f"I like {food}") for food in ("figs", "kiwis", "nuts")]

    assert [each["status"] for each in (refused, garbled, retried)] == ["FAILED", "FAILED", "SUCCEEDED"]
    assert (refused["extraction"], refused["results"][0]["memory"]) == ("verbatim", "I like figs")
    event = await api.call("GET", f"/v1/event/{refused['event_id']}/")
    assert (event["status"], "answered 400" in event["error"], "figs" in event["error"]) == ("FAILED", True, False)
    assert await api.texts() == ["I like figs", "I like kiwis", "Likes nuts"]

    await api.call("PATCH", PROJECT, extraction_model="openai/gpt-4o-mini")
    assert "no credentials for OpenAI" in (await add(api, "I like plums"))["error"]


async def test_another_replica_finishes_what_one_dropped(
    api: Api, cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    with monkeypatch.context() as patch:
        patch.setattr(JobRunner, "wake", lambda *_: None)
        events = [(await add(api, f"I live in {city}", async_mode=True))["event_id"] for city in ("Paris", "Berlin")]
    providers.will(draws("Lives in Paris"), draws("Lives in Berlin", replacing="Paris"))

    await cluster.api("acme", extraction_model="ollama/reader")
    assert [(await settled(api, event_id))["status"] for event_id in events] == ["SUCCEEDED"] * 2
    assert [memory["lifecycle_state"] for memory in await api.exported()] == ["active", "superseded"]


async def test_a_growing_conversation_is_read_once_and_a_long_turn_whole(api: Api, providers: Providers) -> None:
    talk = [f"I own {count} goats" for count in range(3)]
    for count in range(3):
        providers.will(draws(f"Owns {count} goats"))
        await add(api, talk[: count + 1])
    assert [[turn["text"] for turn in quoted(seen, "new_turns")] for seen in providers.seen] == [
        [text] for text in talk
    ]

    providers.seen.clear()
    long = "".join(f"Line {n} of a diary. " for n in range(800))
    providers.will(*[draws("Keeps a diary")] * 3)
    assert [result["memory"] for result in (await add(api, long))["results"]] == ["Keeps a diary"]
    assert "".join(quoted(seen, "new_turns")[0]["text"] for seen in providers.seen) == long


async def test_text_goes_only_to_the_model_that_was_configured(
    cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "operators")
    plain = await cluster.api("default")
    assert (await add(plain, "I like tea"))["extraction"] == "verbatim"
    assert "RETENTIVE_EXTRACTION_MODEL" in (await plain.refusal("PATCH", PROJECT, exclusion_prompt="x"))[1]
    assert "ollama/llama3.2" in (await plain.refusal("PATCH", PROJECT, extraction_model="gpt"))[1]

    api = await cluster.api("default", extraction_model="openai/servers")
    await add(api, "I like figs", infer=False)
    await api.ingest("I like nuts")
    await chat(api, "ollama", "I like kiwis", memory=ANA | {"infer": False, "max_tokens": 0})
    await api.call("PATCH", PROJECT, extraction_model="None")
    assert (await add(api, "I like plums"))["extraction"] == "verbatim"
    assert (await api.post("query", query="plums", mode="synthesize", **ANA)).json()["answer_mode"] == "extractive"
    assert [seen.body["model"] for seen in providers.seen] == ["m"]

    await api.call("PATCH", PROJECT, extraction_model=" Ollama/own ")
    providers.will("Good.", draws("Likes pears"))
    await settled(api, (await chat(api, "ollama", "I like pears", memory=ANA))["memory"]["event_id"])
    assert (providers.seen[-1].body["model"], "Likes pears" in await api.texts()) == ("own", True)


async def test_an_export_fills_its_schema_from_what_is_still_stored(api: Api, providers: Providers) -> None:
    async def fill(seen: Seen) -> Say:
        return Say(json.dumps({"foods": [memory["text"] for memory in quoted(seen, "memories")], "status": "fed"}))

    figs, _ = await api.batch([{"text": food, **ANA} for food in ("figs", "nuts")])
    private = await api.call("POST", f"{ORGS}/default_org/projects/", name="Private", extraction_model="none")
    await api.ingest("secrets", project_id=private["id"])
    schema = {"type": "object", "properties": {"foods": {"type": "array"}}}
    export_id = (await api.call("POST", "/v1/exports/", schema=json.dumps(schema)))["id"]
    await api.forget(memory_id=figs)
    providers.will(fill, Refuse(500))
    filled, failed = [await api.call("POST", "/v1/exports/get/", export_id=export_id) for _ in range(2)]

    assert (filled["foods"], filled["status"], len(filled["data"]["memories"])) == (["nuts"], "COMPLETED", 2)
    assert filled["structured_data"] == {"foods": ["nuts"], "status": "fed"}
    assert providers.seen[0].body["response_format"]["json_schema"]["schema"] == schema
    assert ("could not be filled" in failed["message"], failed["data"]) == (True, filled["data"])


async def test_no_mix_of_adds_and_deletes_leaves_a_deleted_word_or_a_dangling_mark(
    api: Api, providers: Providers
) -> None:
    chance, deleted = random.Random(5), set()
    for _ in range(40):
        stored = {memory["id"]: memory for memory in await api.exported(include_merged=True)}
        assert not any(word in json.dumps(stored) for word in deleted)
        assert {memory["replaced_by"] for memory in stored.values()} <= {None, *stored}
        facts = [memory for memory in stored.values() if memory["kind"] == "fact"]
        assert not facts or any(fact["lifecycle_state"] == "active" for fact in facts)
        if stored and chance.random() < 0.35:
            doomed = chance.choice(list(stored.values()))
            await api.forget(memory_id=doomed["id"])
            deleted.add(doomed["memory"].split()[-1])
        else:
            city = chance.choice(["Paris", "Berlin", "Rome", "Lima"])
            providers.will(draws(f"Lives in {city}", replacing=chance.choice(["Lives in", ""])))
            await add(api, f"I live in {city}")
            deleted.discard(city)
