"""Whose key a call spends, and where it may go."""

import json

import pytest

from serve_app.settings import Settings
from tests.support.chats import KEYS, chat, post_chat
from tests.support.cluster import Api, Cluster
from tests.support.providers import Providers

STORED = "sk-stored-9876543210abcd"


async def key_spent(api: Api, providers: Providers, adapter: str = "openai", **config: str) -> str:
    await chat(api, adapter, config=config)
    return providers.seen[-1].headers.get("authorization", "")


async def test_the_request_then_the_tenant_then_the_operators_file_and_environment(
    empty_cluster: Cluster, providers: Providers, settings: Settings, monkeypatch: pytest.MonkeyPatch
) -> None:
    api = await empty_cluster.api("default")
    missing = await post_chat(api, "google", stream=True)
    assert (missing.status_code, missing.json()["code"]) == (503, "ADAPTER_CONFIG_ERROR")

    monkeypatch.setenv("GEMINI_API_KEY", " from-environment\n")
    assert await key_spent(api, providers, "google") == "Bearer from-environment"
    (settings.data_dir / "auth.json").write_text(json.dumps({"Gemini": {"apiKey": "from-file"}, "x": 1}), "utf-8-sig")
    assert await key_spent(api, providers, "google") == "Bearer from-file"
    shown = await api.call("PUT", "/api/auth/google", apiKey=STORED)
    assert await key_spent(api, providers, "google") == f"Bearer {STORED}"
    assert await key_spent(api, providers, "google", apiKey="from-request") == "Bearer from-request"

    assert shown == {"provider": "google", "configured": True, "apiKey": "****abcd"}
    assert shown in (await api.call("GET", "/api/auth"))["providers"]
    assert await api.status("PUT", "/api/auth/google", apiKey=shown["apiKey"]) == 400
    assert STORED.encode() not in empty_cluster.sql("SELECT sealed_content FROM gateway_accounts")[0][0]
    await api.call("DELETE", "/api/auth/google")
    assert await api.call("GET", "/api/auth/google") == {"provider": "google", "configured": False}
    assert await key_spent(api, providers, "google") == "Bearer from-file"

    (settings.data_dir / "auth.json").write_text('{"google": {"apiKey": "half-writ')
    broken = (await post_chat(api, "google")).json()
    assert (broken["status"], "auth.json" in broken["error"], "half" in broken["error"]) == (503, True, False)


async def test_only_the_first_tenant_and_those_granted_spend_the_operators_keys(
    empty_cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    first = await empty_cluster.api("default", operator_key_tenants=("friend",))
    friend, other = (first.with_key(empty_cluster.tenants.create_key(name)) for name in ("friend", "other"))
    assert (await post_chat(first, "bedrock", stream=True)).status_code == 503
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "VLLM_API_KEY"):
        monkeypatch.setenv(name, "operators")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Proxy-Key: operators")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "operators")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")

    for adapter in ("openai", "bedrock"):
        assert "operators" in await key_spent(first, providers, adapter)
        assert "operators" in await key_spent(friend, providers, adapter)
        assert "RETENTIVE_OPERATOR_KEY_TENANTS" in (await post_chat(other, adapter)).json()["error"]
    providers.seen.clear()
    await other.call("PUT", "/api/auth/aws", **KEYS)
    assert f"Credential={KEYS['accessKeyId']}" in await key_spent(other, providers, "bedrock")
    assert await key_spent(other, providers, "vllm") == ""
    for adapter in ("openai", "anthropic"):
        await chat(other, adapter, config=KEYS)
    for seen in providers.seen:
        assert "operators" not in str(seen.headers)
        assert "cookie" not in seen.headers
    assert (await friend.call("GET", "/api/auth/bedrock"))["configured"] is False
    assert [model["owned_by"] for model in (await other.call("GET", "/v1/models"))["data"]].count("openai") == 0


async def test_stored_keys_never_go_to_a_callers_url(
    empty_cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    allowed = f"{providers.url}/allowed/v1"
    api = await empty_cluster.api("default", allowed_base_urls=(allowed + "/",))
    monkeypatch.setenv("OPENAI_API_KEY", "operators")
    for provider in ("openai", "ollama"):
        await api.call("PUT", f"/api/auth/{provider}", apiKey=STORED)

    for config, cause in [
        ({"baseURL": f"{providers.url}/other/v1", "apiKey": "k"}, "RETENTIVE_ALLOWED_BASE_URLS"),
        ({"baseUrl": f"{allowed}/../../other", "apiKey": "k"}, "RETENTIVE_ALLOWED_BASE_URLS"),
        ({"baseURL": f"{allowed}?x=", "apiKey": "k"}, "no password, query or fragment"),
        ({"baseURL": "file:///allowed", "apiKey": "k"}, "http or https"),
        ({"baseURL": allowed}, "give `apiKey`"),
        ({"apiKey": "k\r\nX-Other: 1"}, "`apiKey` has a space"),
    ]:
        verified = await api.http.post("/v1/adapters/openai/verify", json={"config": config})
        for refused in (await post_chat(api, "openai", config=config), verified):
            assert (refused.status_code, cause in refused.json()["error"]) == (400, True), config
    for config in ({"accessKeyId": "alone"}, KEYS | {"region": "example.com/"}):
        assert (await post_chat(api, "bedrock", config=config)).status_code == 400
    assert not providers.seen

    assert await key_spent(api, providers, baseURL=allowed, apiKey="own") == "Bearer own"
    assert await key_spent(api, providers, "ollama", baseURL=allowed) == ""
    assert providers.seen[-1].path == "/allowed/v1/chat/completions"
    assert await key_spent(api, providers, baseURL=f"{providers.url}/openai/v1/") == f"Bearer {STORED}"


async def test_only_an_untied_admin_manages_keys_and_caps(empty_cluster: Cluster, providers: Providers) -> None:
    api = await empty_cluster.api("acme")
    member, viewer = await api.new_key(role="MEMBER"), await api.new_key(role="VIEWER")

    for caller in (member, await api.new_key(role="ADMIN", project_id="shop"), await api.new_key(user_id="ana")):
        assert await caller.status("GET", "/api/auth/openai") == 403
        assert await caller.status("PUT", "/api/auth/openai", apiKey=STORED) == 403
        assert await caller.status("PUT", "/api/usage/limits", monthlyTokens=1) == 403
        assert await caller.status("GET", "/api/usage") == (200 if caller is member else 403)
    assert [(await post_chat(caller)).status_code for caller in (member, viewer)] == [200, 403]
