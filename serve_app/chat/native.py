"""`POST /v1/chat`, in Memoryblock's format."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct

from serve_app.chat.exchange import Config, Format, Order, Outcome, respond
from serve_app.chat.remembering import MemoryOptions, MemoryReport
from serve_app.chat.tools import GivenTool, tools_of
from serve_app.errors import InvalidRequest, RetentiveError
from serve_app.gateway.conversation import DEFAULT_MAX_TOKENS, Message, Prompt, StopReason, ToolCall, Usage
from serve_app.http.call import call_of
from serve_app.http.dialects import GatewayError
from serve_app.http.events import json_line
from serve_app.http.openapi import documented
from serve_app.providers import KNOWN, provider_named
from serve_app.services import Services

_NO_CONFIG = Config()


class ChatRequest(Struct):
    adapter: Annotated[str, Meta(description=f"One of {KNOWN}.", examples=["ollama"])]
    model: Annotated[str, Meta(examples=["llama3.2"])]
    messages: list[Message]
    tools: list[GivenTool] | None = None
    stream: Annotated[bool | None, Meta(description="Answer with server-sent events.")] = None
    config: Config | None = None
    memory: MemoryOptions | None = None


class ChatResponse(Struct, rename="camel", omit_defaults=True):
    provider: str
    model: str
    message: Message
    usage: Usage
    stop_reason: StopReason
    memory: MemoryReport | None = None


class _Done(Struct, rename="camel", omit_defaults=True):
    usage: Usage
    stop_reason: StopReason
    tool_calls: list[ToolCall] | None = None
    memory: MemoryReport | None = None


class _Events(Format):
    def __init__(self, provider: str, model: str) -> None:
        self._provider, self._model = provider, model

    def whole(self, outcome: Outcome) -> ChatResponse:
        reply = outcome.reply
        return ChatResponse(self._provider, self._model, reply.message, reply.usage, reply.stop_reason, outcome.memory)

    def start(self) -> bytes:
        return _frame(b"start", {"provider": self._provider, "model": self._model})

    def text(self, text: str) -> bytes:
        return _frame(b"content", {"text": text})

    def done(self, outcome: Outcome) -> bytes:
        reply = outcome.reply
        return _frame(b"done", _Done(reply.usage, reply.stop_reason, reply.tool_calls or None, outcome.memory))

    def error(self, error: RetentiveError) -> bytes:
        fault = {"message": error.detail, "error": error.detail, "status": error.status, "code": error.code}
        return _frame(b"error", fault)


def add_chat_routes(router: APIRouter, services: Services) -> None:
    @router.post("/v1/chat", **documented(ChatResponse, ChatRequest, error=GatewayError))
    async def chat(request: Request) -> Response:
        """Ask a model. With `memory`, it is reminded of what the user said before, and the new turn is stored."""
        call_of(request).caller.require_writer()
        body = call_of(request).decode(ChatRequest)
        provider, config = provider_named(body.adapter), body.config or _NO_CONFIG
        if provider is None:
            raise InvalidRequest(f"`adapter` must be one of {KNOWN}.")
        max_tokens = int(config.max_tokens or DEFAULT_MAX_TOKENS)
        prompt = Prompt(
            body.model.strip(),
            body.messages,
            tools_of(body.tools),
            max_tokens,
            config.temperature,
            bool(config.cache_control),
        )
        order = Order(provider, prompt, body.config, body.memory, bool(body.stream))
        return await respond(request, order, _Events(body.adapter, body.model), services)


def _frame(event: bytes, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (event, json_line(data))
