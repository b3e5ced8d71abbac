"""Anthropic's messages protocol."""

from typing import Any
from urllib.parse import urljoin

import anthropic
import msgspec
from httpx2 import EventSource
from msgspec import Struct

from serve_app.adapters.anthropic_prompts import request_for
from serve_app.adapters.assembly import Assembly
from serve_app.adapters.interface import Count, broke_off
from serve_app.adapters.sdk import JSON_HEADERS, MAX_BODY_BYTES, Sdk, body_of, message_in
from serve_app.adapters.transport import pooled_client
from serve_app.gateway.calls import Chat, Target
from serve_app.settings import Settings


class _Usage(Struct):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Block(Struct):
    """A block of content, or a change to one or to the message."""

    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    partial_json: str | None = None
    stop_reason: str | None = None


class _Message(Struct):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Event(Struct):
    type: str
    index: int = 0
    message: _Message | None = None
    content_block: _Block | None = None
    delta: _Block | None = None
    usage: _Usage | None = None
    error: Any = None


_decode_event = msgspec.json.Decoder(_Event).decode


class _Client(anthropic.AsyncAnthropic):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The SDK fills these from ANTHROPIC_CUSTOM_HEADERS, and would send them to any tenant's URL.
        self._custom_headers = {}

    @property
    def default_headers(self) -> dict[str, Any]:
        return {**JSON_HEADERS, "anthropic-version": "2023-06-01"}


class AnthropicAdapter:
    def __init__(self, settings: Settings) -> None:
        # Each request brings its own URL and key; these only keep the SDK from looking in the environment.
        client = _Client(api_key="unused", max_retries=0, open_telemetry=False, http_client=pooled_client(settings))
        self._sdk = Sdk(anthropic, client)

    async def chat(self, call: Chat, into: Assembly) -> None:
        async with self._sdk.request(str(call.target.base_url), _auth(call.target), request_for(call)) as response:
            if not call.stream:
                _take_whole(msgspec.json.decode(await body_of(response), type=_Message), into)
                return
            async for event in EventSource(response, MAX_BODY_BYTES):
                if event.data:
                    _take_event(_decode_event(event.data), into)

    async def models(self, target: Target) -> list[str]:
        return await self._sdk.models(urljoin(str(target.base_url), "models"), _auth(target))

    async def close(self) -> None:
        await self._sdk.close()


def _auth(target: Target) -> dict[str, Any]:
    return {"X-Api-Key": target.credentials.api_key or anthropic.omit}


def _take_whole(message: _Message, into: Assembly) -> None:
    for place, block in enumerate(message.content):
        if block.type == "text" and block.text:
            into.add_text(block.text)
        elif block.type == "tool_use":
            into.add_whole_call(place, block.id, block.name, block.input)
    # A call that the output limit cut off still comes as an object, with some of its arguments.
    if message.stop_reason == "max_tokens" and message.content and message.content[-1].type == "tool_use":
        into.call_at(len(message.content) - 1).arguments.clear()
    into.reason = message.stop_reason or "end_turn"
    _take_usage(message.usage, into)


def _take_event(event: _Event, into: Assembly) -> None:
    match event:
        case _Event(type="content_block_delta", delta=_Block(type="text_delta", text=str(text))) if text:
            into.add_text(text)
        case _Event(type="content_block_delta", delta=_Block(partial_json=str(json))):
            into.add_arguments(into.call_at(event.index), json)
        case _Event(content_block=_Block(type="tool_use") as block):
            into.call_at(event.index, block.id, block.name)
        case _Event(content_block=_Block(type="text", text=str(text))) if text:
            into.add_text(text)
        case _Event(message=_Message() as message):
            _take_usage(message.usage, into)
        case _Event(type="message_delta", delta=_Block() as delta):
            into.reason = delta.stop_reason or "end_turn"
            _take_usage(event.usage, into)
        case _Event(type="error"):
            raise broke_off(message_in([event.error]))


def _take_usage(usage: _Usage | None, into: Assembly) -> None:
    if usage and usage.input_tokens is not None:
        cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        into.input_tokens = max(into.input_tokens or 0, usage.input_tokens + cached)
    if usage and usage.output_tokens is not None:
        into.output_tokens = usage.output_tokens
