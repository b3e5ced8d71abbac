"""What users rely on in the order and the scores, through the API. The examples are model-labelled."""

import random

import pytest

from loadtests.baselines import plain_rankings
from loadtests.notes import read_notes
from loadtests.recall import Run
from serve_app.encoding.encoder import TextEncoder
from tests.support.cluster import Api, Cluster, ok

NOTES = read_notes()
ENGINEERING = [{"text": turn["text"], "user_id": "ana"} for turn in NOTES.turns[50:]]
TALK = [
    ("Ana", "Morning! How was the weekend?"),
    ("Bob", "Quiet. We mostly stayed in."),
    ("Ana", "Which instrument does your daughter play?"),
    ("Bob", "The oboe, since she was six."),
    ("Ana", "Lovely. I took up pottery last month."),
    ("Bob", "I took up rowing, myself."),
    ("Ana", "The build broke with ERR_5120 again."),
    ("Bob", "Oh no, I hope we can fix that build error today, it worries me."),
]


def talk(user_id: str = "ana", **more: object) -> list[dict]:
    turns = enumerate(f"{speaker}: {text}" for speaker, text in TALK)
    return [
        {"text": text, "user_id": user_id, "run_id": "r", "timestamp": "2024-06-10", "metadata": {"n": n}} | more
        for n, text in turns
    ]


async def best(api: Api, query: str, user_id: str = "ana", **body: object) -> str:
    return (await api.query(query, user_id, **body))[0]["text"]


async def test_a_turn_is_found_by_its_question_its_speaker_and_its_date(api: Api) -> None:
    await api.batch(talk() + ENGINEERING)
    for month in ("03", "05", "08"):
        await api.ingest(f"Ana: We went hiking, trip {month}.", timestamp=f"2023-{month}-20")

    assert "oboe" in await best(api, "What instrument does Bob's daughter play?")
    assert [await best(api, f"What did {name} take up?") for name in ("Ana", "bob")] == [
        talk()[4]["text"],
        talk()[5]["text"],
    ]
    assert "trip 03" in await best(api, "Where did Ana go hiking in March 2023?")
    assert "trip 05" in await best(api, "Where did Ana go hiking last May?", reference_date="2023-12-01")
    assert "pottery" in await best(api, "What did Ana begin in May 2024?")
    assert "ERR_5120" in await best(api, "What did Bob say about the build error ERR_5120?")


async def test_a_speaker_may_come_as_a_name_or_a_role(api: Api) -> None:
    named = [{"role": "user", "name": speaker, "content": text} for speaker, text in TALK]
    by_role = [{"role": {"Ana": "user", "Bob": "assistant"}[speaker], "content": text} for speaker, text in TALK]
    await api.add(named, user_id="named")
    await api.add(by_role, user_id="roles", infer=False)

    assert ["rowing" in await best(api, f"What did {name} take up?", "named") for name in ("Ana", "Bob")] == [
        False,
        True,
    ]
    assert ["rowing" in await best(api, f"What did {who} take up?", "roles") for who in ("I", "the assistant")] == [
        False,
        True,
    ]


async def test_a_plain_fact_about_a_speaker_is_not_lost_among_the_turns(api: Api) -> None:
    await api.batch(
        [*talk(), *({"text": text, "user_id": "ana"} for text in ("Ana lives in Oslo", "Bob lives in Lima"))]
    )

    assert [await best(api, f"Where does {name} live?") for name in ("Ana", "Bob")] == [
        "Ana lives in Oslo",
        "Bob lives in Lima",
    ]


async def test_context_stops_at_a_filter_and_at_the_scope(api: Api) -> None:
    async def context_of_the_answer(user_id: str = "ana", **body: object) -> float:
        found = await api.query("Which instrument does the daughter play?", user_id, top_k=10, explain=True, **body)
        return next(hit["signals"] for hit in found if "oboe" in hit["text"]).get("keywords nearby", 0)

    await api.batch(talk())
    await api.batch([turn | {"run_id": "other"} if "instrument" in turn["text"] else turn for turn in talk("split")])

    assert await context_of_the_answer() > 0
    assert await context_of_the_answer(filters={"n": {"ne": 2}}) == await context_of_the_answer("split") == 0


@pytest.mark.parametrize("seed", range(2))
async def test_a_forgotten_memory_influences_no_result(api: Api, cluster: Cluster, seed: int) -> None:
    chance, queries = random.Random(seed), ["instrument", "What did Cy take up?", "When did the build break?"]
    kept = [turn for turn in talk() if chance.random() < 0.6]
    ids = await api.batch([*talk(), *talk(text="Cy: I took up the oboe when the build broke")])
    await api.batch([turn | {"user_id": "fresh"} for turn in kept])
    doomed = [id_ for id_, turn in zip(ids, talk() + [None] * 8, strict=True) if turn not in kept]
    for memory_id in chance.sample(doomed, len(doomed)):
        await api.forget(memory_id=memory_id)
    for memory_id in set(ids) - set(doomed):
        await api.call("PUT", f"/v1/memories/{memory_id}/", metadata={"edited": True})

    async def results(user_id: str) -> list:
        return [[(hit["text"], round(hit["score"], 4)) for hit in await api.query(query, user_id)] for query in queries]

    assert await results("ana") == await results("fresh")
    await cluster.restart_shards()
    assert await results("ana") == await results("fresh")


async def test_a_changed_fact_comes_first_and_a_merely_newer_one_does_not(api: Api) -> None:
    changed = [
        ("I live in Paris", "I moved to Berlin", "where do I live?"),
        ("I work at Siemens", "I just joined Spotify", "Where do I work?"),
        ("My favourite colour is blue", "My favourite colour is green", "What's my favourite colour?"),
        ("I drive a Honda Civic", "I switched to a Tesla last month", "What car do I drive?"),
    ]
    unchanged = [
        ("I live in Paris", "I visited Berlin", "where do I live?"),
        ("I live in Paris", "My sister moved to Berlin", "where do I live?"),
        ("I live in Paris", "Henk moved to Berlin", "where do I live?"),
        ("I lived in Paris", "I moved to Berlin", "where did I live before?"),
        ("I work at Siemens", "I joined a gym", "Where do I work?"),
        ("I play the cello", "I play football", "Which instrument do I play?"),
        ("I sold my piano", "Chen painted the old piano because the budget changed", "Do I have a piano?"),
        ("My dog is called Rex", "My cat is called Tom", "What is my dog called?"),
    ]
    for number, (old, new, query) in enumerate(changed + unchanged):
        await api.batch(
            [{"text": text, "user_id": number} for text in (old, *(each["text"] for each in ENGINEERING[:20]), new)]
        )
        first, *others = [hit["text"] for hit in await api.query(query, number)]
        assert first == (new if number < len(changed) else old), query
        assert [hit["text"] for hit in await api.query(query, number, top_k=1)] == [first]
        assert old in (first, *others)
    await api.ingest("I live in Paris", 0)
    assert await best(api, "where do I live?", 0) == "I live in Paris"
    await api.ingest("I moved to Rome", 0, timestamp="2001-01-01")
    assert await best(api, "where do I live?", 0) == "I live in Paris"


async def test_scores_mean_something(api: Api) -> None:
    memories = [
        *talk(),
        *ENGINEERING,
        {"text": "ok", "user_id": "ana"},
        {"text": "I am allergic to peanuts", "user_id": "ana"},
    ]
    await api.batch(memories)

    for text in (each["text"] for each in memories):
        [first] = await api.query(text, top_k=1)
        assert (first["text"], first["score"] > 0.9) == (text, True)
    for unrelated in ("zebra crossing", "What is the capital of Mongolia?", "When did the Roman empire fall?", "ฟุตบอล"):
        assert (await api.query(unrelated))[0]["score"] < 0.3
    assert (await api.query("Which foods must I avoid?"))[0]["score"] > 0.3
    [explained] = await api.search("peanuts", user_id="ana", top_k=1, explain=True)
    assert {"meaning", "keywords", "words"} <= explained["signals"].keys()
    assert "signals" not in ok(await api.post("query", query="peanuts", user_id="ana"))["results"][0]


async def test_other_languages_are_found_by_keyword(api: Api) -> None:
    answers = {
        "Wie heißt mein Hund?": "Mein Hund heißt Bello",
        "Munchen": "Ich wohne seit drei Jahren in München",
        "¿De qué color es mi coche?": "Mi coche es de color rojo",
        "alergico": "Soy alérgico al marisco",
        "我对什么过敏？": "我对花生过敏",
        "我住在哪里": "我住在北京的朝阳区",
        "烤鸭": "上周我们吃了烤鸭",
        "会議はいつですか": "来週の会議は火曜日です",
        "寿司": "好きな食べ物は寿司です",
    }
    await api.batch([{"text": text, "user_id": "ana"} for text in answers.values()] + ENGINEERING)

    assert {query: await best(api, query) for query in answers} == answers


async def test_plain_notes_rank_no_worse_than_by_plain_hybrid_search(api: Api, encoder: TextEncoder) -> None:
    ours, hybrid = Run(), Run()
    await api.batch(NOTES.turns)
    found = [await api.query(question.text, NOTES.user_id, top_k=10) for question in NOTES.questions]
    ours.score(NOTES, [[hit["metadata"]["turn"] for hit in hits] for hits in found])
    hybrid.score(NOTES, plain_rankings(NOTES, encoder)["Plain hybrid"])

    assert all(ours.recall(top_k) >= hybrid.recall(top_k) for top_k in (1, 5, 10))
