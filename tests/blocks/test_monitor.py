import asyncio
import random

import pytest

from serve_app.blocks import monitor
from serve_app.desk import jobs
from serve_app.gateway import retries
from tests.support.blocks import create, history, idle, say
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Break, Providers, Refuse, Seen
from tests.support.wire_formats import Say


async def echo(seen: Seen) -> Say:
    return Say("Re: " + seen.body["messages"][-1]["content"].rpartition("\n")[2])


async def test_it_answers_in_context_summarises_at_its_threshold_and_recalls(api: Api, providers: Providers) -> None:
    block = await create(api, description="You tend bees.", goals=["Be kind"])
    queued = await api.call("POST", f"{block}/chat", message="My hive is called Zorblax")
    assert (queued["queued"], bool(queued["note"])) == (True, True)
    assert (await idle(api, block))["pulse"]["status"] == "ACTIVE"

    # Each of the provider's replies reports 18 tokens.
    await api.call("PUT", f"{block}/config", memory={"maxContextTokens": 20, "thresholdPercent": 90})
    providers.will("# Notes on bees", "It is Zorblax.", "# Newer notes")
    reply = await say(api, block, "What is my hive called?")

    _, summarising, answering, _ = providers.seen
    assert "Zorblax" in summarising.text
    system, question = (message["content"] for message in answering.body["messages"])
    assert all(part in system for part in ("You tend bees.", "- Be kind", "# Notes on bees"))
    assert ("Zorblax" in question, len(reply["memoriesUsed"]), reply["content"]) == (True, 1, "It is Zorblax.")
    details = await api.call("GET", block)
    assert (details["memory"], details["costs"]["totalInput"], details["costs"]["totalOutput"]) == (
        "# Newer notes",
        44,
        28,
    )
    assert [entry["processed"] for entry in await history(api, block)] == [True] * 4


async def test_a_failure_is_the_reply_and_the_queue_goes_on(
    api: Api, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(retries, "PAUSES_S", (0,))
    block = await create(api)
    providers.will(Refuse(400, "Too long."), Break("drop"), Refuse(503), "At last.")

    failed, broken = await say(api, block, "one"), await say(api, block, "two")
    assert (failed["role"], "Too long." in failed["content"], broken["role"]) == ("system", True, "system")
    assert (await api.call("GET", block))["pulse"]["status"] == "ERROR"
    assert (await say(api, block, "three"))["content"] == "At last."
    assert (await api.call("GET", block))["pulse"]["error"] is None


async def test_stop_cancels_the_reply_and_start_resumes(api: Api, cluster: Cluster, providers: Providers) -> None:
    block, second = await create(api), await cluster.api("acme")
    providers.will(Break("hang"), echo)
    await api.call("POST", f"{block}/chat", message="Hi")
    await eventually(lambda: providers.hanging)
    assert (await second.call("GET", block))["pulse"]["status"] == "BUSY"

    await second.call("POST", f"{block}/stop")
    await eventually(lambda: not providers.hanging)
    assert [entry["processed"] for entry in await history(api, block)] == [False]
    await second.call("POST", f"{block}/start")
    await idle(api, block)
    assert [entry["content"] for entry in await history(api, block)] == ["Hi", "Re: Hi"]


async def test_a_turn_that_is_stored_during_a_reset_does_not_outlive_it(
    api: Api, cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    block, remember, stored = await create(api), monitor.remember, asyncio.Event()

    async def late(*arguments: object) -> object:
        await api.call("POST", f"{block}/reset")
        report = await remember(*arguments)
        stored.set()
        return report

    monkeypatch.setattr(monitor, "remember", late)
    await api.call("POST", f"{block}/chat", message="My secret")
    await stored.wait()

    await eventually(lambda: cluster.count("memories") == 0)
    assert await history(api, block) == []


async def test_each_message_gets_one_reply_in_order_whatever_the_replicas_do(
    cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(jobs, "TEND_INTERVAL_S", 0.1)
    replicas, chance = [await cluster.api("acme") for _ in range(3)], random.Random(7)
    blocks = [await create(replicas[0], name) for name in ("a", "b")]

    async def disturbed(seen: Seen) -> Say:
        if chance.random() < 0.3:
            # As if its replica had frozen: the lease lapses, and another answers too.
            cluster.sql("UPDATE blocks SET due_us = 0 WHERE lease IS NOT NULL")
            await chance.choice(replicas).call("POST", f"{chance.choice(blocks)}/start")
        await asyncio.sleep(chance.random() / 20)
        return await echo(seen)

    providers.will(*[disturbed] * 500)
    for number in range(12):
        for block in blocks:
            await chance.choice(replicas).call("POST", f"{block}/chat", message=f"{block} {number}")
    for block in blocks:
        await idle(replicas[0], block)
        replies = [entry["content"] for entry in await history(replicas[0], block) if entry["role"] != "user"]
        assert replies == [f"Re: {block} {number}" for number in range(12)]
    assert len(providers.seen) > 24


async def test_a_queue_outlives_its_replica(api: Api, cluster: Cluster, providers: Providers, monkeypatch) -> None:
    block = await create(api)
    with monkeypatch.context() as patch:
        patch.setattr(jobs.JobRunner, "wake", lambda *_: None)
        await api.call("POST", f"{block}/chat", message="Hi")

    await idle(await cluster.api("acme"), block)
    assert [entry["content"] for entry in await history(api, block)] == ["Hi", "Hello."]
