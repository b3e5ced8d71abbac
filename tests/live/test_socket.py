"""`/api/ws`, at another ingress replica than the one that does the work."""

import asyncio
import json
import logging

import pytest
from fastapi import WebSocket
from websockets import ConnectionClosed, InvalidStatus
from websockets.asyncio.client import ClientConnection, connect

from serve_app.live import watcher
from tests.support.blocks import create, say
from tests.support.cluster import Api, Cluster
from tests.support.providers import Providers

REFRESH = {"type": "refresh", "block": "helper"}


@pytest.fixture
async def url(cluster: Cluster, providers: Providers) -> str:
    return (await cluster.serve(await cluster.api("acme"))).replace("http", "ws") + "/api/ws"


async def received(connection: ClientConnection) -> dict:
    return json.loads(await asyncio.wait_for(connection.recv(), 20))


async def watching(url: str, key: str, **options: object) -> ClientConnection:
    connection = await connect(f"{url}?token={key}", proxy=None, **options)
    for message in ("not JSON", b"bytes", '{"type": "other"}', '{"type": "subscribe", "block": "helper"}'):
        await connection.send(message)
    assert await received(connection) == REFRESH
    return connection


async def test_changes_and_replies_reach_only_those_who_may_see_them(
    api: Api, cluster: Cluster, url: str, providers: Providers, caplog: pytest.LogCaptureFixture
) -> None:
    caplog.set_level(logging.INFO)
    strangers = [cluster.tenants.create_key("other"), (await api.new_key(project_id="shop")).key]
    own, *others = [await watching(url, key) for key in (api.key, *strangers)]
    block, reply = await create(api), "".join(f"🐝{n} " for n in range(1500))
    assert await received(own) == REFRESH

    providers.will(reply)
    await say(api, block, "Hi")
    text = ""
    while text != reply:
        text += (await received(own)).get("chunk", "")
    assert await received(own) == REFRESH

    for other in others:
        await other.send('{"type": "subscribe", "block": "marker"}')
        assert await received(other) == {"type": "refresh", "block": "marker"}
    assert "/api/ws" in caplog.text
    assert api.key not in caplog.text


async def test_changes_are_debounced_and_a_broken_line_to_postgres_loses_none(
    api: Api, cluster: Cluster, url: str
) -> None:
    block = await create(api)
    connection, loop = await watching(url, api.key), asyncio.get_running_loop()
    started = loop.time()
    for number in range(20):
        await api.call("PUT", f"{block}/config", description=str(number))
    most = (loop.time() - started) / 0.1 + 2
    await asyncio.sleep(0.3)
    await connection.send('{"type": "subscribe", "block": "marker"}')
    refreshes = 0
    while await received(connection) == REFRESH:
        refreshes += 1
    assert 1 <= refreshes <= most

    cluster.sql(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE query LIKE 'LISTEN %' AND datname = current_database()"
    )
    assert await received(connection) == REFRESH


async def test_the_handshake_checks_key_and_origin_and_a_revoked_key_closes(
    api: Api, cluster: Cluster, url: str
) -> None:
    async def status(address: str, **options: object) -> int:
        try:
            async with connect(address, proxy=None, **options):
                return 101
        except InvalidStatus as refusal:
            return refusal.response.status_code

    assert [await status(address) for address in (url, f"{url}?token=wrong", f"{url}?token={api.key}")] == [
        401,
        401,
        101,
    ]
    assert await status(url, additional_headers={"Authorization": f"Bearer {api.key}"}) == 101
    assert await status(f"{url}?token={(await api.new_key(user_id='ana')).key}") == 403
    for origin, expected in {
        "http://localhost:3000": 101,
        "http://[::1]": 101,
        "https://site.invalid": 403,
        "null": 403,
    }.items():
        assert await status(f"{url}?token={api.key}", origin=origin) == expected, origin

    replaced, kept = await watching(url, cluster.tenants.server_token()), await watching(url, api.key)
    cluster.tenants.server_token(renew=True)
    with pytest.raises(ConnectionClosed) as closed:
        await received(replaced)
    assert closed.value.rcvd.code == 1008
    await create(api)
    assert await received(kept) == REFRESH


async def test_a_reader_that_stalls_is_dropped_and_holds_up_no_other(
    api: Api, url: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    stall, send_text = asyncio.Event(), WebSocket.send_text

    async def unless_stalled(socket: WebSocket, text: str) -> None:
        """A full TCP window would take megabytes to reach."""
        if "stall" in socket.headers["user-agent"] and "helper" not in text:
            await stall.wait()
        await send_text(socket, text)

    monkeypatch.setattr(watcher, "MAX_UNSENT_CHARS", 1000)
    monkeypatch.setattr(WebSocket, "send_text", unless_stalled)
    stalled, reader = await watching(url, api.key, user_agent_header="stall"), await watching(url, api.key)
    for _ in range(40):
        await stalled.send('{"type": "subscribe", "block": "other"}')

    with pytest.raises(ConnectionClosed) as closed:
        await received(stalled)
    assert closed.value.rcvd.code == 1013
    await create(api)
    assert await received(reader) == REFRESH
