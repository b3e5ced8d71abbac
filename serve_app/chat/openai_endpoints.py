"""`/v1/chat/completions` and `/v1/models`, for OpenAI's clients."""

import asyncio
import secrets
import time
from typing import Any

from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Struct, UnsetType

from serve_app.chat.exchange import Format, Outcome, respond
from serve_app.chat.openai_requests import CompletionRequest, admit_arguments, to_order
from serve_app.chat.remembering import MemoryReport
from serve_app.errors import NotFound, RetentiveError
from serve_app.gateway.openai_calls import OpenAiCall
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of, path_part
from serve_app.http.dialects import OpenAiError, error_body
from serve_app.http.events import json_line
from serve_app.http.openapi import documented
from serve_app.providers import PROVIDERS, Provider, provider_named
from serve_app.records.callers import Caller
from serve_app.services import Services

_FINISH_REASONS = {"end_turn": "stop", "stop_sequence": "stop", "tool_use": "tool_calls", "max_tokens": "length"}


class Completion(Struct):
    id: str
    object: str
    created: int
    model: str
    choices: list[dict[str, Any]]
    usage: dict[str, int] | UnsetType = UNSET
    memory: MemoryReport | UnsetType = UNSET


class Model(Struct):
    id: str
    owned_by: str
    object: str = "model"
    created: int = 0


class ModelList(Struct):
    data: list[Model]
    object: str = "list"


class _Chunks(Format):
    def __init__(self, body: CompletionRequest) -> None:
        self._id, self._created, self._model = f"chatcmpl-{secrets.token_hex(12)}", int(time.time()), body.model
        self._with_usage = bool(body.stream_options and body.stream_options.include_usage)

    def whole(self, outcome: Outcome) -> Completion:
        reply = outcome.reply
        message: dict[str, Any] = {"role": "assistant", "content": reply.message.content}
        if reply.tool_calls:
            message["tool_calls"] = list(map(OpenAiCall.of, reply.tool_calls))
        choice = {"index": 0, "message": message, "finish_reason": _FINISH_REASONS[reply.stop_reason]}
        memory = outcome.memory or UNSET
        return Completion(self._id, "chat.completion", self._created, self._model, [choice], _usage(outcome), memory)

    def start(self) -> bytes:
        return self._chunk([_choice({"role": "assistant", "content": ""})])

    def text(self, text: str) -> bytes:
        return self._chunk([_choice({"content": text})])

    def done(self, outcome: Outcome) -> bytes:
        reply = outcome.reply
        calls = (OpenAiCall.of(call, index=place) for place, call in enumerate(reply.tool_calls))
        chunks = [self._chunk([_choice({"tool_calls": [call]})]) for call in calls]
        chunks.append(self._chunk([_choice({}, _FINISH_REASONS[reply.stop_reason])], memory=outcome.memory or UNSET))
        if self._with_usage:
            chunks.append(self._chunk([], usage=_usage(outcome)))
        return b"".join(chunks) + b"data: [DONE]\n\n"

    def error(self, error: RetentiveError) -> bytes:
        return _frame(error_body(error, "openai"))

    def _chunk(self, choices: list[dict[str, Any]], **more: Any) -> bytes:
        return _frame(Completion(self._id, "chat.completion.chunk", self._created, self._model, choices, **more))


def add_openai_routes(router: APIRouter, services: Services) -> None:
    async def usable_models(caller: Caller, provider: Provider) -> list[Model]:
        if not await services.gateway.is_usable(caller, provider):
            return []
        return [Model(f"{provider.id}/{name}", provider.id) for name in await services.gateway.models(caller, provider)]

    @router.post("/v1/chat/completions", **documented(Completion, CompletionRequest, error=OpenAiError))
    async def complete(request: Request) -> Response:
        """`/v1/chat` in OpenAI's format. `model` is a provider, a slash and a model."""
        call_of(request).caller.require_writer()
        body = call_of(request).decode(CompletionRequest)
        await admit_arguments(request.scope, body, services.settings.max_body_values)
        return await respond(request, to_order(body), _Chunks(body), services)

    @router.get("/v1/models", **documented(ModelList, error=OpenAiError))
    async def models(request: Request) -> Response:
        """Of the providers that this tenant can use with no key in the request."""
        caller = call_of(request).caller
        lists = await asyncio.gather(*(usable_models(caller, provider) for provider in PROVIDERS.values()))
        return json_response(ModelList([model for each in lists for model in each]))

    @router.get("/v1/models/{model:path}", **documented(Model, error=OpenAiError))
    async def model(request: Request) -> Response:
        name = path_part(request, "model")
        provider = provider_named(name.partition("/")[0])
        for each in await usable_models(call_of(request).caller, provider) if provider else ():
            if each.id in (name, f"{name}:latest"):
                return json_response(each)
        raise NotFound("There is no such model. GET /v1/models lists them.")


def _choice(delta: dict[str, Any], finish_reason: str | None = None) -> dict[str, Any]:
    return {"index": 0, "delta": delta, "finish_reason": finish_reason}


def _usage(outcome: Outcome) -> dict[str, int]:
    usage = outcome.reply.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
    }


def _frame(data: object) -> bytes:
    return b"data: %b\n\n" % json_line(data)
