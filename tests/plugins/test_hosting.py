import logging
import pickle
import socket

import pytest
from fastapi import APIRouter, HTTPException, Request, WebSocket
from websockets import InvalidStatus
from websockets.asyncio.client import connect

from retentive import Memories
from serve_app.errors import SetupError
from serve_app.plugins.registry import Plugins
from serve_app.settings import load_settings
from tests.support.cluster import Cluster, ok


async def test_the_example_from_settings_with_keys_ties_and_public_paths(
    cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("RETENTIVE_PUBLIC_PATHS", "notes/hello/")
    settings = load_settings({"routers": {"notes/": "examples.notes:router"}})
    api = await cluster.api("acme", routers=settings.routers, public_paths=settings.public_paths)
    visitor, other = api.with_key("none"), api.with_key(cluster.tenants.create_key("other"))

    kept = await api.call("POST", "/notes/teams/a%2Fb%25%20%C5%BC/", text="We deploy on Fridays")
    assert (kept["tenant"], (await api.get(kept["id"]))["user_id"]) == ("acme", "a/b% ż")
    path = "/notes/teams/a%2Fb%25%20%C5%BC?about=releases"
    assert [await caller.call("GET", path) for caller in (api, other)] == [["We deploy on Fridays"], []]
    assert await (await api.new_key(user_id="ana")).status("GET", path) == 403
    assert await (await api.new_key(role="VIEWER")).status("POST", "/notes/teams/a", text="x") == 403
    assert await api.refusal("POST", "/notes/teams/a", other=1) == (400, "`body.text`: Field required.")
    statuses = {"/hello": 200, "/hello/": 200, "/hello/x": 404, "/hello2": 401, "/hello%2Fx": 401, "/teams/a": 401}
    assert {path: await visitor.status("GET", "/notes" + path) for path in statuses} == statuses


async def test_order_bodies_faults_and_sockets_of_routers_that_were_copied(
    empty_cluster: Cluster, caplog: pytest.LogCaptureFixture, monkeypatch: pytest.MonkeyPatch
) -> None:
    first, second, inner = APIRouter(), APIRouter(), APIRouter()
    first.get("/health")(lambda: "plug-in")
    first.get("/shared/")(lambda: "first")
    second.get("/shared/")(lambda: "second")
    inner.get("/broken")(lambda: {}["zqxsecret"])
    second.include_router(inner, prefix="/inner")

    @second.patch("/open/echo")
    async def echo(request: Request) -> str:
        return (await request.body()).decode()

    @second.get("/open/tenant")
    def tenant(memories: Memories) -> str:
        raise HTTPException(418)

    @second.websocket("/socket")
    async def greet(connection: WebSocket, memories: Memories) -> None:
        await connection.accept()
        await connection.send_text(memories.tenant)

    monkeypatch.setattr(logging.getLogger("ray.serve"), "handlers", [caplog.handler])
    plugins = pickle.loads(
        Plugins([("/api", first), ("/api", second), ("/console/a/b", first)], ["/api/open"]).to_bytes()
    )
    api = await empty_cluster.api("acme", plugins=plugins, max_body_bytes=10)
    visitor = api.with_key("none").http

    assert ((await api.call("GET", "/api/health"))["status"], await api.call("GET", "/api/shared")) == ("ok", "first")
    assert ok(await visitor.patch("/api/open/echo", content="plain")) == "plain"
    assert (await visitor.patch("/api/open/echo", content="x" * 11)).status_code == 413
    assert (await visitor.get("/api/open/tenant")).status_code == 401
    assert (await visitor.get("/console/a/b/shared")).status_code == 404
    broken, unknown = [(await api.http.get(f"/api/{path}")).json() for path in ("inner/broken", "nothing")]
    assert (broken["code"], unknown["code"], "zqxsecret" in str(broken)) == ("INTERNAL_ERROR", "NOT_FOUND", False)
    assert "KeyError (message withheld)" in caplog.text

    url = (await empty_cluster.serve(api)).replace("http", "ws") + "/api/socket"
    async with connect(url, additional_headers={"Authorization": f"Bearer {api.key}"}, proxy=None) as connection:
        assert await connection.recv() == "acme"
    with pytest.raises(InvalidStatus, match="401"):
        await connect(f"{url}?token={api.key}", proxy=None)


async def test_a_faulty_plug_in_stops_the_start_and_says_why(empty_cluster: Cluster) -> None:
    for plugins, cause in [
        (Plugins([], ["/"]), "cannot be public"),
        (Plugins([], ["/api/blocks/mine"]), "cannot be public"),
        (Plugins([], ["/v1/models/a/b/c"]), "cannot be public"),
        (Plugins([("/a", "examples.absent:router")]), "cannot be imported"),
        (Plugins([("/a", "examples.notes:Note")]), "not a FastAPI APIRouter"),
    ]:
        with pytest.raises(SetupError, match=cause):
            await empty_cluster.api("acme", plugins=plugins)
    with socket.socket() as held, pytest.raises(SetupError, match="module:name"):
        router = APIRouter()
        router.get("/")(lambda: held.fileno())
        Plugins([("/a", router)]).to_bytes()


async def test_an_embedding_program_chooses_the_token(empty_cluster: Cluster) -> None:
    tenants, chosen = empty_cluster.tenants, "a-token-of-my-own-choice"
    made = tenants.server_token()

    assert [tenants.server_token(chosen=chosen) for _ in range(2)] == [chosen] * 2 == [tenants.server_token()] * 2
    for refused in (made, "short"):
        with pytest.raises(SetupError, match="auth_token"):
            tenants.server_token(chosen=refused)
    assert await (await empty_cluster.api("acme")).with_key(chosen).status("GET", "/api/blocks") == 200
