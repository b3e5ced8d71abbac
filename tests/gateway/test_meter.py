import pytest

from serve_app.gateway import meter
from tests.support.chats import chat, post_chat, streamed
from tests.support.cluster import Cluster, eventually
from tests.support.providers import Providers, Refuse


async def test_use_is_counted_by_tenant_and_model_across_replicas(empty_cluster: Cluster, providers: Providers) -> None:
    api, second, other = await empty_cluster.api("acme"), await empty_cluster.api("acme"), await empty_cluster.api("b")
    await chat(api)
    await streamed(second)
    await chat(api, "vllm")
    providers.will(Refuse(500))
    await post_chat(api)

    async def has_all() -> bool:
        return (await api.call("GET", "/api/usage"))["total"]["requests"] == 3

    await eventually(has_all)
    assert (await api.call("GET", "/api/usage"))["models"] == {
        "ollama/m": {"requests": 2, "inputTokens": 22, "outputTokens": 14, "totalTokens": 36},
        "vllm/m": {"requests": 1, "inputTokens": 11, "outputTokens": 7, "totalTokens": 18},
    }
    assert (await other.call("GET", "/api/usage"))["models"] == {}
    assert (await api.call("GET", "/api/usage?from=2020-01-01&to=2020-12-31"))["total"]["totalTokens"] == 0
    assert await api.status("GET", "/api/usage?from=yesterday") == 400


async def test_caps_refuse_before_a_provider_is_called(
    empty_cluster: Cluster, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(meter, "MAX_AGE_S", 0.2)
    api = await empty_cluster.api("acme")
    await api.call("PUT", "/api/usage/limits", monthlyTokens=50, models={"Ollama/m": 30})

    statuses = [(await post_chat(api, adapter)).status_code for adapter in ["ollama"] * 3 + ["vllm"] * 2]
    assert (statuses, len(providers.seen)) == ([200, 200, 429, 200, 429], 3)
    refused = await post_chat(api, "vllm", stream=True)
    assert (refused.json()["code"], "50 tokens" in refused.json()["error"]) == ("RATE_LIMITED", True)
    assert int(refused.headers["retry-after"]) > 0
    assert await api.status("PUT", "/api/usage/limits", monthly_tokens=5) == 400

    empty_cluster.tenants.set_limits("acme", monthly_tokens=60)
    await api.call("PUT", "/api/usage/limits", monthlyTokens=None)
    assert [(await post_chat(api)).status_code for _ in range(2)] == [200, 429]
    assert (await api.call("GET", "/api/usage"))["operatorMonthlyTokens"] == 60
    assert (await post_chat(await empty_cluster.api("acme"))).status_code == 429
