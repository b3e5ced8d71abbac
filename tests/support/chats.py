import json
import sys
from pathlib import Path
from typing import Any

import httpx

from tests.support.cluster import Api, ok

KEYS = {"apiKey": "sk-request-0123456789", "accessKeyId": "AKIAREQUEST012345678", "secretAccessKey": "request/secret"}
WEATHER = {"name": "weather", "description": "In a city", "parameters": {"type": "object", "properties": {"city": {}}}}
STAND_IN_VLLM = (
    "env",
    f"PYTHONPATH={Path(__file__).parents[2]}",
    sys.executable,
    "-m",
    "tests.support.providers",
)


def request(adapter: str = "ollama", said: str | list = "Hi", **fields: object) -> dict[str, Any]:
    messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
    return {"adapter": adapter, "model": "m", "messages": messages, **fields}


async def post_chat(api: Api, *arguments: Any, **fields: object) -> httpx.Response:
    return await api.http.post("/v1/chat", json=request(*arguments, **fields))


async def chat(api: Api, *arguments: Any, **fields: object) -> dict[str, Any]:
    return ok(await post_chat(api, *arguments, **fields))


def events_in(response: httpx.Response) -> list[tuple[str, Any]]:
    assert (response.status_code, response.headers["content-type"]) == (200, "text/event-stream"), response.text
    frames = [frame.splitlines() for frame in response.text.removesuffix("\n\n").split("\n\n")]
    return [(name.removeprefix("event: "), json.loads(data.removeprefix("data: "))) for name, data in frames]


async def streamed(api: Api, *arguments: Any, **fields: object) -> tuple[str, str, Any]:
    """The text, and the name and data of the last event."""
    (first, _), *middle, last = events_in(await post_chat(api, *arguments, **fields, stream=True))
    assert [first, *(name for name, _ in middle)] == ["start"] + ["content"] * len(middle)
    return "".join(data["text"] for _, data in middle), *last
