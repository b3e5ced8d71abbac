"""What the gateway's routes have in common: keys, errors, headers and discovery."""

import pytest

from tests.support.chats import events_in, post_chat, request
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Providers

ADAPTERS = ["bedrock", "openai", "google", "anthropic", "ollama", "vllm"]


@pytest.fixture
async def api(empty_cluster: Cluster, providers: Providers) -> Api:
    return await empty_cluster.api("acme")


async def test_discovery(api: Api) -> None:
    visitor = api.with_key("wrong")
    adapters = {adapter["id"]: adapter for adapter in (await api.call("GET", "/v1/adapters"))["adapters"]}

    assert await visitor.call("GET", "/v1/health") == {"status": "ok", "version": "1.0.0", "adapters": ADAPTERS}
    assert (await visitor.call("GET", "/api/health"))["status"] == "ok"
    assert list(adapters) == ADAPTERS
    assert adapters["ollama"] == {
        "id": "ollama",
        "displayName": "Ollama (local)",
        "authRequired": False,
        "defaultBaseURL": "http://localhost:11434/v1",
        "defaultModel": "llama3.2",
        "supportsStreaming": True,
        "envVars": ["OLLAMA_BASE_URL"],
    }
    assert ("defaultBaseURL" in adapters["bedrock"], adapters["vllm"]["defaultModel"]) == (False, "first-model")


async def test_errors_have_the_contracts_shape(api: Api, providers: Providers) -> None:
    stranger = await api.with_key("wrong").http.post(f"/v1/chat?token={api.key}", json=request())
    unknown = (await api.http.get("/v1/nothing")).json()

    assert stranger.json() == {"error": "Unauthorized", "status": 401, "code": "UNAUTHORIZED"}
    assert (unknown["status"], unknown["code"], unknown["error"]) == (404, "NOT_FOUND", unknown["detail"])
    for method, route in (("GET", "models"), ("POST", "verify")):
        assert (await api.http.request(method, f"/v1/adapters/other/{route}")).json()["code"] == "ADAPTER_NOT_FOUND"
    for fields, cause in [
        ({"adapter": "other"}, "`adapter`"),
        ({"model": " "}, "`model`"),
        ({"model": "a\0"}, "`model`"),
        ({"messages": []}, "`messages`"),
        ({"messages": [{"role": "robot", "content": "x"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": [{"type": "image"}]}]}, "messages[0].content"),
        ({"messages": [{"role": "user"}]}, "`content` is required"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "`toolResults`"),
        ({"tools": [{"description": "x"}]}, "`tools[0]`"),
        ({"config": {"maxTokens": 0}}, "config.maxTokens"),
        ({"memory": {}}, "`memory.user_id`"),
        ({"memory": {"user_id": "ana", "projet_id": "x"}}, "projet_id"),
    ]:
        error = (await api.http.post("/v1/chat", json=request(stream=True) | fields)).json()
        assert error == {"error": error["error"], "status": 400, "code": "INVALID_REQUEST"}, fields
        assert cause in error["error"]
    deep = b'{"adapter":"ollama","model":"m","messages":[],"tools":[{"parameters":{"a":' + b"[" * 50_000
    assert (await api.http.post("/v1/chat", content=deep)).status_code == 400
    assert not providers.seen


async def test_headers_and_cross_origin_calls(api: Api) -> None:
    visitor = api.with_key("none").http
    stream, asked = await post_chat(api, " Ollama", stream=True, unknown=1), await visitor.options("/v1/chat")

    assert events_in(stream)[0] == ("start", {"provider": " Ollama", "model": "m"})
    assert (stream.headers["x-api-version"], stream.headers["cache-control"]) == ("1.0.0", "no-cache")
    assert (await visitor.get("/api/usage")).headers["x-api-version"] == "0.3.0-alpha"
    assert (asked.status_code, asked.headers["access-control-allow-headers"]) == (204, "Authorization, Content-Type")
    assert asked.headers["access-control-allow-methods"] == "GET, POST, PUT, DELETE, OPTIONS"
    for path, is_open in {"/v1/adapters": True, "/v1/health": True, "/docs": False, "/api/auth/status": False}.items():
        assert ("access-control-allow-origin" in (await visitor.get(path)).headers) == is_open, path


async def test_the_server_token_is_replaced_with_no_restart(api: Api, empty_cluster: Cluster) -> None:
    async def is_accepted(token: str) -> bool:
        return (await api.with_key(token).call("GET", "/api/auth/status"))["authenticated"]

    async def old_is_refused() -> bool:
        return not await is_accepted(old)

    old = empty_cluster.tenants.server_token()
    assert await is_accepted(old)
    new = empty_cluster.tenants.server_token(renew=True)

    await eventually(old_is_refused)
    assert await is_accepted(new)
    assert empty_cluster.tenants.server_token() == new
