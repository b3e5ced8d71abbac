"""Each adapter, through its real SDK, against a server that speaks the provider's wire format."""

import asyncio
import logging

import httpx
import pytest

from tests.support.chats import KEYS, WEATHER, chat, post_chat, request, streamed
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import MODELS, Break, Providers, Refuse
from tests.support.wire_formats import SIGNATURE, Say

ADAPTERS = ("bedrock", "openai", "google", "anthropic", "ollama", "vllm")
PROTOCOLS = ("bedrock", "openai", "google", "anthropic")
USAGE = {"inputTokens": 11, "outputTokens": 7, "totalTokens": 18}
TEXT = 'Żółć 🐝\n\n"data: x"\u2028 end'
CALLS = {"call_1": ("weather", {"city": "Kraków"}), "call_2": ("weather", {"city": "Oslo", "days": [1, 2]})}


@pytest.fixture
async def api(empty_cluster: Cluster, providers: Providers) -> Api:
    """Chats need no shard."""
    return await empty_cluster.api("acme")


async def test_text_and_parallel_tool_calls_come_back_whole_and_streamed(api: Api, providers: Providers) -> None:
    for adapter in ADAPTERS:
        signed = {"signature": SIGNATURE} if adapter == "google" else {}
        calls = [{"id": call_id, "name": name, "input": given, **signed} for call_id, (name, given) in CALLS.items()]
        providers.will(TEXT, TEXT, Say(calls=CALLS), Say("Well", CALLS))

        assert await chat(api, adapter, config=KEYS) == {
            "provider": adapter,
            "model": "m",
            "message": {"role": "assistant", "content": TEXT},
            "usage": USAGE,
            "stopReason": "end_turn",
        }
        assert await streamed(api, adapter, config=KEYS) == (TEXT, "done", {"usage": USAGE, "stopReason": "end_turn"})
        called = await chat(api, adapter, config=KEYS, tools=[WEATHER])
        assert (called["message"], called["stopReason"]) == ({"role": "assistant", "toolCalls": calls}, "tool_use")
        done = {"usage": USAGE, "stopReason": "tool_use", "toolCalls": calls}
        assert await streamed(api, adapter, config=KEYS, tools=[WEATHER]) == ("Well", "done", done)


async def test_a_call_that_the_output_limit_cut_off_is_dropped(api: Api, providers: Providers) -> None:
    for adapter in PROTOCOLS:
        cut = Say("So", {"call_1": CALLS["call_1"]}, is_at_limit=True)
        providers.will(cut, cut, Say("So", CALLS, is_at_limit=True))

        whole = await chat(api, adapter, config=KEYS)
        assert (whole["message"], whole["stopReason"]) == ({"role": "assistant", "content": "So"}, "max_tokens")
        assert (await streamed(api, adapter, config=KEYS))[2] == {"usage": USAGE, "stopReason": "max_tokens"}
        done = (await streamed(api, adapter, config=KEYS))[2]
        assert (done["stopReason"], [call["id"] for call in done["toolCalls"]]) == ("tool_use", ["call_1"])


async def test_a_tool_loop_reaches_each_provider_in_its_own_words(api: Api, providers: Providers) -> None:
    call = {"id": "c1", "name": "weather", "input": {"city": "Oslo"}, "signature": "sig"}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "toolCalls": [call]},
        {"role": "tool", "toolResults": [{"toolCallId": "c1", "name": "weather", "content": "Down", "isError": True}]},
        {"role": "user", "content": "And?"},
    ]
    config = KEYS | {"temperature": 0, "maxTokens": 50, "cacheControl": True, "region": " EU-West-1 "}
    for adapter in (*PROTOCOLS, "ollama"):
        await chat(api, adapter, messages, config=config, tools=[{"type": "function", "function": WEATHER}])
    bedrock, openai, google, anthropic, ollama = providers.seen

    function = {"name": "weather", "arguments": '{"city":"Oslo"}'}
    assert (openai.path, openai.headers["authorization"]) == ("/openai/v1/chat/completions", f"Bearer {KEYS['apiKey']}")
    assert openai.body == {
        "model": "m",
        "messages": [
            *messages[:2],
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "c1", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "Down"},
            messages[4],
        ],
        "max_completion_tokens": 50,
        "temperature": 0,
        "tools": [{"type": "function", "function": WEATHER}],
    }
    assert google.body["messages"][2]["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "sig"}}
    assert (ollama.path, ollama.body["max_tokens"]) == ("/v1/chat/completions", 50)

    cached = {"cache_control": {"type": "ephemeral"}}
    assert (anthropic.path, anthropic.headers["x-api-key"]) == ("/v1/messages", KEYS["apiKey"])
    assert anthropic.body["system"] == [{"type": "text", "text": "Be brief.", **cached}]
    assert anthropic.body["tools"][0]["input_schema"] == WEATHER["parameters"]
    assert [turn["content"] for turn in anthropic.body["messages"][1:]] == [
        [{"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}],
        [
            {"type": "tool_result", "tool_use_id": "c1", "content": "Down", "is_error": True},
            {"type": "text", "text": "And?", **cached},
        ],
    ]

    assert bedrock.path == "/model/m/converse"
    assert f"Credential={KEYS['accessKeyId']}/" in bedrock.headers["authorization"]
    assert "/eu-west-1/bedrock/" in bedrock.headers["authorization"]
    assert bedrock.body["inferenceConfig"] == {"maxTokens": 50, "temperature": 0}
    assert bedrock.body["toolConfig"]["tools"][0]["toolSpec"]["inputSchema"] == {"json": WEATHER["parameters"]}
    assert bedrock.body["messages"][2]["content"] == [
        {"toolResult": {"toolUseId": "c1", "content": [{"text": "Down"}], "status": "error"}},
        {"text": "And?"},
        {"cachePoint": {"type": "default"}},
    ]


async def test_each_failure_gives_the_contracts_error_and_no_secret(
    empty_cluster: Cluster, providers: Providers, caplog: pytest.LogCaptureFixture, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(logging.getLogger("ray.serve"), "handlers", [caplog.handler])
    api = await empty_cluster.api("acme", provider_timeout_s=0.4)
    for adapter in PROTOCOLS:
        secret = KEYS["secretAccessKey" if adapter == "bedrock" else "apiKey"]
        for step, cause in [
            (Refuse(429, "Slow down."), "answered 429: Slow down."),
            (Refuse(503, f"{secret} is over quota"), "answered 503: [key] is over quota"),
            (Refuse(401, f"{secret[:12]}*** is wrong"), "refused the credentials"),
            (Refuse(307), "answered 307"),
            (Break("hang"), "did not answer in time"),
            (Break("drop"), "closed the connection"),
            (Break("end"), ""),
            (Break("error"), ""),
            (Break("garble"), ""),
        ]:
            providers.will(step, step)
            whole = await post_chat(api, adapter, config=KEYS)
            text, name, last = await streamed(api, adapter, config=KEYS)

            assert (whole.status_code, name, text) == (502, "error", "So far" * isinstance(step, Break)), (
                adapter,
                step,
            )
            assert last.pop("message") == last["error"]
            for error in (whole.json(), last):
                assert error == {"error": error["error"], "status": 502, "code": "ADAPTER_ERROR"}, (adapter, step)
                assert cause in error["error"], (adapter, step)
                assert secret[:12] not in error["error"]
    assert len(providers.seen) == 4 * 9 * 2, "no call is retried, and no redirect followed"
    assert "Unexpected" not in caplog.text


async def test_a_reply_with_no_end_is_cut_off(empty_cluster: Cluster, providers: Providers) -> None:
    api = await empty_cluster.api("acme", max_turn_chars=100)
    providers.will("x" * 400)

    text, name, error = await streamed(api)
    assert (len(text), name) == (100, "error")
    assert "more than 100 characters" in error["message"]


async def test_a_client_that_leaves_cancels_the_call_and_is_still_counted(
    api: Api, empty_cluster: Cluster, providers: Providers
) -> None:
    async with httpx.AsyncClient(base_url=await empty_cluster.serve(api), headers=api.http.headers) as client:
        for adapter in ("bedrock", "openai", "anthropic"):
            for stream in (False, True):
                providers.will(Break("hang"))
                call = asyncio.create_task(client.post("/v1/chat", json=request(adapter, config=KEYS, stream=stream)))
                await eventually(lambda: providers.hanging)
                call.cancel()
                await eventually(lambda: not providers.hanging)

    used = (await api.call("GET", "/api/usage"))["total"]
    assert (used["requests"], used["outputTokens"]) == (6, 6)


async def test_verify_and_the_model_lists_run_no_inference(api: Api, providers: Providers) -> None:
    for adapter in ADAPTERS:
        assert (await api.call("POST", f"/v1/adapters/{adapter}/verify", config=KEYS))["ok"] is True
        providers.will(Refuse(401))
        refused = await api.http.post(f"/v1/adapters/{adapter}/verify", json={"provider": "other", "config": KEYS})
        assert (refused.status_code, refused.json()["provider"], refused.json()["ok"]) == (503, adapter, False)
    assert await api.call("GET", "/v1/adapters/ollama/models") == {"provider": "ollama", "models": MODELS, "count": 2}
    assert "gpt-4o-mini" in (await api.call("GET", "/v1/adapters/openai/models"))["models"]
    assert "no credentials" in (await api.http.post("/v1/adapters/openai/verify")).json()["detail"]
    assert all(seen.body is None for seen in providers.seen)

    await providers.stop()
    assert (await api.call("GET", "/v1/adapters/ollama/models"))["models"] == []
    assert "could not be reached" in (await post_chat(api)).json()["error"]
