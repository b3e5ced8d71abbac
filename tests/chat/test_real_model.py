"""Against a real Ollama, with a real model of 135 million parameters."""

from collections.abc import Iterator

import openai
import pytest

from tests.support.chats import chat, post_chat, streamed
from tests.support.cluster import Cluster, ok
from tests.support.ollama import MODEL, OLLAMA, running_ollama

pytestmark = pytest.mark.skipif(not OLLAMA.exists(), reason="needs scripts/setup-ollama")
BRIEF = {"temperature": 0, "maxTokens": 24}
CAPITAL = "What is the capital of France?"


@pytest.fixture(scope="module")
def ollama(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with running_ollama(tmp_path_factory.mktemp("ollama")) as url:
        yield url


@pytest.fixture(autouse=True)
def configured(ollama: str, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("OLLAMA_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, ollama)


async def test_chat_and_streams_in_both_protocols_that_it_speaks(empty_cluster: Cluster) -> None:
    api = await empty_cluster.api("acme")
    for adapter in ("ollama", "anthropic"):
        whole = await chat(api, adapter, CAPITAL, model=MODEL, config=BRIEF | {"apiKey": "unused"})
        text, last, done = await streamed(api, adapter, CAPITAL, model=MODEL, config=BRIEF | {"apiKey": "unused"})

        assert ("Paris" in whole["message"]["content"], "Paris" in text, last) == (True, True, "done")
        assert 0 < done["usage"]["outputTokens"] <= 24
    assert (await chat(api, "ollama", CAPITAL, model=MODEL, config={"maxTokens": 2}))["stopReason"] == "max_tokens"
    assert (await api.call("GET", "/v1/adapters/ollama/models"))["models"] == [f"{MODEL}:latest"]
    assert (await api.call("POST", "/v1/adapters/ollama/verify"))["ok"]
    assert "not found" in (await post_chat(api, model="absent")).json()["error"]
    async with openai.AsyncOpenAI(base_url=f"{await empty_cluster.serve(api)}/v1", api_key=api.key) as client:
        asked = {"messages": [{"role": "user", "content": CAPITAL}], "temperature": 0, "max_tokens": 24}
        chunks = await client.chat.completions.create(model=f"ollama/{MODEL}", stream=True, **asked)
        assert "Paris" in "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])


async def test_the_model_remembers_and_synthesises(cluster: Cluster) -> None:
    api, question = await cluster.api("acme", synthesis_model=f"ollama/{MODEL}"), "What is the name of my dog?"
    options = {"model": MODEL, "config": BRIEF | {"maxTokens": 48}}
    told = await chat(api, "ollama", "The name of my dog is Zorblax.", memory={"user_id": "ana"}, **options)

    with_memory = await chat(api, "ollama", question, memory={"user_id": "ana", "store": False}, **options)
    without = await chat(api, "ollama", question, memory={"user_id": "bob", "store": False}, **options)
    answered = ok(await api.post("query", query=question, user_id="ana", mode="synthesize"))

    assert "Zorblax" in with_memory["message"]["content"]
    assert "Zorblax" not in without["message"]["content"]
    assert with_memory["memory"]["used"] == answered["citations"] == told["memory"]["stored"]
    assert (answered["answer_mode"], "Zorblax" in answered["answer"]) == ("generated", True)
