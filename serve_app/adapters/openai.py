"""OpenAI's chat-completions protocol, which Gemini, Ollama and vLLM speak too."""

from typing import Any

import msgspec
import openai
from httpx2 import EventSource
from msgspec import Struct

from serve_app.adapters.assembly import Assembly
from serve_app.adapters.interface import Count, broke_off
from serve_app.adapters.openai_prompts import request_for
from serve_app.adapters.sdk import JSON_HEADERS, MAX_BODY_BYTES, Sdk, body_of, message_in
from serve_app.adapters.transport import pooled_client
from serve_app.gateway.calls import Chat, Target
from serve_app.gateway.openai_calls import OpenAiCall
from serve_app.settings import Settings


class _Said(Struct):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[OpenAiCall] | None = None


class _Choice(Struct):
    message: _Said | None = None
    delta: _Said | None = None
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    total_tokens: Count = 0


class _Completion(Struct):
    """A whole reply, or one chunk of a stream."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Completion).decode


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, Any]:
        return JSON_HEADERS


class OpenAiAdapter:
    def __init__(self, settings: Settings, socket_path: str | None = None) -> None:
        # Each request brings its own URL and key; these only keep the SDK from looking in the environment.
        client = _Client(api_key="unused", max_retries=0, http_client=pooled_client(settings, socket_path))
        self._sdk = Sdk(openai, client)

    async def chat(self, call: Chat, into: Assembly) -> None:
        async with self._sdk.request(
            _url(call.target, "chat/completions"), _auth(call.target), request_for(call)
        ) as response:
            if not call.stream:
                _take(_decode(await body_of(response)), into)
                return
            async for event in EventSource(response, MAX_BODY_BYTES):
                if event.data == "[DONE]":
                    into.reason = into.reason or "stop"
                elif event.data:
                    _take(_decode(event.data), into)

    async def models(self, target: Target) -> list[str]:
        return await self._sdk.models(_url(target, "models"), _auth(target))

    async def close(self) -> None:
        await self._sdk.close()


def _url(target: Target, path: str) -> str:
    return f"{target.base_url or 'http://vllm/v1'}/{path}"


def _auth(target: Target) -> dict[str, Any]:
    key = target.credentials.api_key
    return {"Authorization": f"Bearer {key}" if key else openai.omit}


def _take(completion: _Completion, into: Assembly) -> None:
    if completion.error:
        raise broke_off(message_in([completion.error]))
    for choice in (completion.choices or ())[:1]:
        said = choice.delta or choice.message or _Said()
        if text := said.content or said.refusal:
            into.add_text(text)
        for place, given in enumerate(said.tool_calls or ()):
            call = into.call_at(given.index if choice.delta else place, given.id, given.function.name)
            call.signature = given.signature or call.signature
            into.add_arguments(call, given.function.arguments or "")
        into.reason = choice.finish_reason or into.reason or ("stop" if choice.message and not choice.delta else None)
    if usage := completion.usage:
        # Gemini counts its thinking in the total alone.
        into.input_tokens = usage.prompt_tokens
        into.output_tokens = max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens)
