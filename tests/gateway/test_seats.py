import asyncio

import pytest

from serve_app.gateway import seats
from tests.support.chats import chat, post_chat, streamed
from tests.support.cluster import Cluster, eventually
from tests.support.providers import Break, Providers, Seen
from tests.support.wire_formats import Say


async def test_seats_follow_the_load_and_no_chat_is_cut_when_one_retires(
    empty_cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name, value in {"CALLS_PER_SEAT": 4, "SEAT_LIFE_S": 0.2, "KEEP_WARM_S": 0}.items():
        monkeypatch.setattr(seats, name, value)
    api, proceed = await empty_cluster.api("acme", max_tenant_chats=10, max_tenant_requests=2), asyncio.Event()
    taken = empty_cluster.adapters[-1]._invited

    async def echo_later(seen: Seen) -> Say:
        await proceed.wait()
        return Say(seen.body["messages"][0]["content"])

    providers.will(*[echo_later] * 10)
    chats = asyncio.gather(*(streamed(api, "ollama", f"chat {n}") for n in range(10)))
    await eventually(lambda: len(providers.seen) == 10)
    await asyncio.sleep(0.3)
    assert len(taken) >= 3
    assert (await post_chat(api)).status_code == 429
    assert await api.status("GET", "/api/usage") == 200, "open chats do not fill the queue for other requests"
    proceed.set()

    assert [(text, last) for text, last, _ in await chats] == [(f"chat {n}", "done") for n in range(10)]
    await eventually(lambda: not taken)


async def test_a_replica_that_dies_ends_its_chats_with_503(empty_cluster: Cluster, providers: Providers) -> None:
    api = await empty_cluster.api("acme")
    adapters = empty_cluster.adapters[-1]
    providers.will(Break("hang"))
    stream = asyncio.create_task(streamed(api))
    await eventually(lambda: providers.hanging)

    adapters._listener.stop()
    text, last, error = await stream
    assert (text, last, error["status"]) == ("So far", "error", 503)
    await eventually(lambda: not providers.hanging)
    await adapters.start(empty_cluster.vault.link_authority, "elsewhere", "127.0.0.1")
    assert (await chat(api))["message"]["content"] == "Hello."
