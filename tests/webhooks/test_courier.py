"""Deliveries go to this test's own receiver on loopback. Names are resolved by a table, and nothing else is dialled."""

import asyncio
import socket
from collections.abc import AsyncIterator
from ipaddress import ip_network

import pytest
from aiohttp import web
from aiohttp.abc import AbstractResolver
from standardwebhooks import Webhook

from serve_app.metadata.service import MetadataService
from serve_app.settings import Settings
from tests.support.cluster import Api, Cluster, eventually

HOOKS = "/api/v1/webhooks/projects/default_project/webhooks/"


class Receiver:
    def __init__(self) -> None:
        self.status, self.attempts, self.arrived = 200, [], []
        self.released = asyncio.Event()

    async def handle(self, request: web.Request) -> web.Response:
        self.attempts.append((request.path, dict(request.headers), await request.read()))
        if request.path == "/hang":
            await self.released.wait()
        if self.status == 200:
            self.arrived.append((await request.json())["event_details"])
        return web.Response(status=self.status, headers={"Location": "/redirected"})


class ToLoopback(AbstractResolver):
    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list:
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self) -> None:
        pass


@pytest.fixture
def settings(settings: Settings, request: pytest.FixtureRequest) -> Settings:
    networks = getattr(request, "param", ["127.0.0.1/32"])
    return settings.model_copy(update={"webhook_allowed_networks": tuple(map(ip_network, networks))})


@pytest.fixture
async def receiver() -> AsyncIterator[Receiver]:
    receiver = Receiver()
    runner = web.ServerRunner(web.Server(receiver.handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    receiver.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield receiver
    receiver.released.set()
    await runner.cleanup()


async def test_each_change_arrives_signed_with_its_scope(api: Api, cluster: Cluster, receiver: Receiver) -> None:
    hook = await api.call("POST", HOOKS, name="all", url=receiver.url)
    await api.add("not this project's", user_id="ana", project_id="other")
    await (await cluster.api("globex")).add("not this tenant's", user_id="ana")
    memory_id = await api.add("tea", user_id="ana", agent_id="bot")
    await eventually(lambda: receiver.arrived)
    await api.call("PUT", f"/v1/memories/{memory_id}/", text="coffee")
    await eventually(lambda: len(receiver.arrived) == 2)
    await api.forget(user_id="ana", project_id="default_project")
    await eventually(lambda: not cluster.count("outbox"))

    assert [(each["event"], each["data"]["memory"]) for each in receiver.arrived] == [
        ("ADD", "tea"),
        ("UPDATE", "coffee"),
        ("DELETE", None),
    ]
    assert {(each["id"], each["user_id"], each["agent_id"]) for each in receiver.arrived} == {(memory_id, "ana", "bot")}
    assert all(Webhook(hook["secret"]).verify(body, headers) for _, headers, body in receiver.attempts)
    assert "secret" not in (await api.call("GET", HOOKS))[0]


async def test_a_webhook_gets_only_the_events_that_it_asks_for(api: Api, cluster: Cluster, receiver: Receiver) -> None:
    hook = await api.call("POST", HOOKS, name="n", url=receiver.url, event_types=["memory_categorize"])
    await api.add("one", user_id="ana", categories=["food"])
    await eventually(lambda: not cluster.count("outbox"))
    await api.call("PATCH", f"/api/v1/webhooks/webhooks/{hook['id']}/", is_active=False)
    await api.add("two", user_id="ana", categories=["food"])

    assert [(each["event"], each["categories"]) for each in receiver.arrived] == [("CATEGORIZE", ["food"])]
    assert cluster.count("outbox") == 0


async def test_a_failed_delivery_is_retried_after_a_restart_without_deleted_words(
    api: Api, cluster: Cluster, receiver: Receiver
) -> None:
    receiver.status = 307
    hook = await api.call("POST", HOOKS, name="n", url=receiver.url, event_types=["memory_add"])
    log = f"/api/v1/webhooks/webhooks/{hook['id']}/deliveries"
    secret = await api.add("zanzibar", user_id="ana")
    await api.add("kept", user_id="ana")
    await eventually(lambda: len(receiver.attempts) >= 2)
    await api.call("DELETE", f"/v1/memories/{secret}/")
    failing = await api.call("GET", log)
    await cluster.metadata.stop()
    receiver.status = 200
    await MetadataService.start(cluster.metadata)
    await eventually(lambda: not cluster.count("outbox"))

    assert {each["data"]["memory"] for each in receiver.arrived} == {"kept", None}
    assert {path for path, _, _ in receiver.attempts} == {"/"}
    assert (failing["waiting"], *map(failing["results"][-1].get, ("status", "error"))) == (2, "RETRYING", "status 307")
    _, first = tried = (await api.call("GET", log))["results"]
    assert {each["id"] for each in tried} == {headers["webhook-id"] for _, headers, _ in receiver.attempts}
    assert (first["memory_id"], first["status"], first["attempts"] > 1) == (secret, "DELIVERED", True)
    for key, status in ((await cluster.api("globex"), 404), (await api.new_key(role="MEMBER"), 403)):
        assert await key.status("GET", log) == status
    await api.call("DELETE", f"/api/v1/webhooks/{hook['id']}/")
    assert cluster.count("deliveries") == 0


async def test_a_hanging_receiver_holds_one_connection_and_delays_no_other(api: Api, receiver: Receiver) -> None:
    await api.call("POST", HOOKS, name="dead", url=receiver.url + "/hang")
    await api.call("POST", HOOKS, name="live", url=receiver.url)
    await api.batch([{"text": "x", "user_id": "ana", "metadata": {"n": n}} for n in range(200)])
    await eventually(lambda: len(receiver.arrived) == 200)

    assert [path for path, _, _ in receiver.attempts].count("/hang") == 1


@pytest.mark.parametrize("settings", [[]], indirect=True)
async def test_a_name_that_resolves_to_loopback_is_never_dialled(api: Api, cluster: Cluster) -> None:
    connections = []
    listener = await asyncio.start_server(lambda *pair: connections.append(pair), "127.0.0.1", 0)
    port = listener.sockets[0].getsockname()[1]
    cluster.metadata.courier.resolver = ToLoopback()
    for url in (f"https://127.0.0.1:{port}", f"https://LOCALHOST:{port}", "http://hooks.invalid", "hooks.invalid"):
        assert await api.status("POST", HOOKS, name="n", url=url) == 400
    await api.call("POST", HOOKS, name="n", url=f"https://hooks.invalid:{port}")
    await api.add("x", user_id="ana")
    await eventually(lambda: cluster.sql("SELECT 1 FROM outbox WHERE attempts > 1"))
    listener.close()

    assert connections == []
