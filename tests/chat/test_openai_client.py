"""The official `openai` client, against `/v1/chat/completions` and `/v1/models`."""

from collections.abc import AsyncIterator

import openai
import pydantic
import pytest

from tests.support.chats import KEYS, WEATHER
from tests.support.cluster import Api, Cluster
from tests.support.providers import Break, Providers, Refuse
from tests.support.wire_formats import SIGNATURE, Say

HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": WEATHER}]
CALLS = {"call_1": ("weather", {"city": "Oslo"}), "call_2": ("weather", {"city": "Rome"})}


@pytest.fixture
async def client(api: Api, cluster: Cluster, providers: Providers) -> AsyncIterator[openai.AsyncOpenAI]:
    for provider in ("anthropic", "google", "bedrock"):
        await api.call("PUT", f"/api/auth/{provider}", **KEYS)
    async with openai.AsyncOpenAI(base_url=f"{await cluster.serve(api)}/v1", api_key=api.key, max_retries=0) as client:
        yield client


async def test_chat_streams_tools_and_memory(client: openai.AsyncOpenAI, providers: Providers) -> None:
    completions, memory = client.chat.completions, {"memory": {"user_id": "ana"}}
    said = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "I keep bees"}]},
    ]
    whole = await completions.create(model="ollama/org/model:1b", messages=said, stop="x", seed=3, extra_body=memory)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == ("Hello.", "stop")
    assert (whole.model, whole.usage.total_tokens) == ("ollama/org/model:1b", 18)
    assert {"model": "org/model:1b", "stop": ["x"], "seed": 3}.items() <= providers.seen[-1].body.items()

    stream = await completions.create(model="ollama/m", messages=HI, stream=True, extra_body=memory)
    assert [chunk async for chunk in stream][-1].memory["used"] == whole.memory["stored"]

    for provider in ("anthropic", "bedrock", "google"):
        providers.will(Say("Looking.", CALLS), "Sunny.")
        options = {"model": f"{provider}/m", "tools": [{"type": "function", "function": WEATHER | {"strict": True}}]}
        async with completions.stream(messages=HI, stream_options={"include_usage": True}, **options) as stream:
            final = await stream.get_final_completion()
        message = final.choices[0].message
        assert (message.content, final.choices[0].finish_reason, final.usage.total_tokens) == (
            "Looking.",
            "tool_calls",
            18,
        )
        assert {call.id: (call.function.name, call.function.parsed_arguments) for call in message.tool_calls} == CALLS

        results = [{"role": "tool", "tool_call_id": call_id, "content": "Sun"} for call_id in CALLS]
        answer = await completions.create(messages=[*HI, message, *results], tool_choice="required", **options)
        assert answer.choices[0].message.content == "Sunny."
    anthropic, _, bedrock, _, google = providers.seen[-5:]
    assert (anthropic.body["tool_choice"], len(anthropic.body["messages"][2]["content"])) == ({"type": "any"}, 2)
    assert bedrock.body["toolConfig"]["toolChoice"] == {"any": {}}
    assert SIGNATURE in google.text


async def test_structured_answers_models_and_errors(client: openai.AsyncOpenAI, providers: Providers) -> None:
    class City(pydantic.BaseModel):
        city: str

    for provider, field in {
        "ollama": "response_format",
        "anthropic": "output_config",
        "bedrock": "outputConfig",
    }.items():
        providers.will('{"city": "Oslo"}')
        parsed = await client.chat.completions.parse(model=f"{provider}/m", messages=HI, response_format=City)
        assert parsed.choices[0].message.parsed == City(city="Oslo")
        assert "city" in str(providers.seen[-1].body[field])
    names = [model.id async for model in client.models.list()]
    assert {"ollama/first-model", "google/gemini-2.5-flash"} <= set(names)
    assert (await client.models.retrieve("ollama/first-model")).owned_by == "ollama"

    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://images.invalid/"}}]}]
    for fields, cause in [
        ({"model": "gpt-4o"}, "ollama/llama3.2"),
        ({"n": 2}, "`n`"),
        ({"messages": image}, "only text"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            await client.chat.completions.create(**{"model": "ollama/m", "messages": HI} | fields)
    with pytest.raises(openai.AuthenticationError):
        await client.with_options(api_key="wrong").models.list()
    providers.will(Refuse(429), Break("drop"))
    with pytest.raises(openai.InternalServerError) as refused:
        await client.chat.completions.create(model="ollama/m", messages=HI, tools=TOOLS)
    assert (refused.value.status_code, refused.value.code) == (502, "ADAPTER_ERROR")
    with pytest.raises(openai.APIError, match="closed the connection"):
        async for _ in await client.chat.completions.create(model="ollama/m", messages=HI, stream=True):
            pass
