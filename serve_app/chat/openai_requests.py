"""Reads a request in OpenAI's chat-completions format."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from starlette.types import Scope

from serve_app.chat.exchange import Config, MaxTokens, Order, Temperature
from serve_app.chat.remembering import MemoryOptions
from serve_app.chat.tools import GivenTool, tools_of
from serve_app.errors import InvalidRequest, item_faults
from serve_app.gateway.conversation import JsonFormat, Message, NamedTool, Prompt, ToolCall, ToolResult
from serve_app.gateway.openai_calls import OpenAiCall
from serve_app.http.intake import admit_values
from serve_app.providers import split_model

_PASSED_ON = ("seed", "frequency_penalty", "presence_penalty", "parallel_tool_calls", "reasoning_effort", "logit_bias")
_UNSUPPORTED = ("logprobs", "audio", "functions", "web_search_options")


class ContentPart(Struct):
    type: str = "text"
    text: str | None = None


class OpenAiMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[ContentPart] | None = None
    tool_calls: list[OpenAiCall] | None = None
    tool_call_id: str | None = None


class ToolChoice(Struct):
    function: NamedTool


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonFormat | None = None


class StreamOptions(Struct):
    include_usage: bool | None = None


class CompletionRequest(Struct):
    model: Annotated[str, Meta(examples=["ollama/llama3.2"])]
    messages: list[OpenAiMessage]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    tools: list[GivenTool] | None = None
    tool_choice: Literal["auto", "none", "required"] | ToolChoice | None = None
    max_tokens: MaxTokens | None = None
    max_completion_tokens: MaxTokens | None = None
    temperature: Temperature | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    stop: str | list[str] | None = None
    response_format: ResponseFormat | None = None
    n: Annotated[int, Meta(ge=1, le=1)] | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    parallel_tool_calls: bool | None = None
    reasoning_effort: str | None = None
    logit_bias: dict[str, float] | None = None
    logprobs: Any = None
    audio: Any = None
    functions: Any = None
    web_search_options: Any = None
    config: Config | None = None
    memory: MemoryOptions | None = None


async def admit_arguments(scope: Scope, body: CompletionRequest, max_values: int) -> None:
    """They are JSON inside strings, which the count of the body's own values passes over."""
    texts = [call.function.arguments or "" for message in body.messages for call in message.tool_calls or ()]
    await admit_values(scope, "`arguments`, over all tool calls,", f"[{','.join(texts)}]".encode(), max_values)


def to_order(body: CompletionRequest) -> Order:
    try:
        provider, model = split_model(body.model)
    except ValueError as error:
        raise InvalidRequest(f"`model` {error}.") from None
    for name in _UNSUPPORTED:
        if getattr(body, name):
            raise InvalidRequest(f"`{name}` is not supported by this server.")
    config, choice, wanted = body.config or Config(), body.tool_choice, body.response_format
    max_tokens = body.max_completion_tokens or body.max_tokens or config.max_tokens
    prompt = Prompt(
        model,
        [_message(place, message) for place, message in enumerate(body.messages)],
        tools_of(body.tools),
        int(max_tokens) if max_tokens else None,
        config.temperature if body.temperature is None else body.temperature,
        bool(config.cache_control),
        body.top_p,
        ([body.stop] if isinstance(body.stop, str) else body.stop) or None,
        (choice.function if isinstance(choice, ToolChoice) else choice) if body.tools else None,
        wanted.json_schema or JsonFormat() if wanted and wanted.type != "text" else None,
        {name: value for name in _PASSED_ON if (value := getattr(body, name)) is not None},
    )
    return Order(provider, prompt, body.config, body.memory, bool(body.stream))


def _message(place: int, given: OpenAiMessage) -> Message:
    role = "system" if given.role == "developer" else given.role
    if role != "tool" and not given.tool_calls and not isinstance(given.content, list):
        return Message(role, given.content)
    with item_faults("messages", place):
        text = _joined(given.content) if isinstance(given.content, list) else given.content
        if role != "tool":
            return Message(role, text, list(map(_call, given.tool_calls or ())) or None)
        if not given.tool_call_id:
            raise InvalidRequest("A message with the role `tool` needs `tool_call_id`.")
        return Message("tool", tool_results=[ToolResult(given.tool_call_id, text or "")])


def _joined(parts: list[ContentPart]) -> str:
    if any(part.type != "text" for part in parts):
        raise InvalidRequest("`content` may hold only text.")
    return "\n".join(part.text or "" for part in parts)


def _call(given: OpenAiCall) -> ToolCall:
    if not (given.id and given.function.name):
        raise InvalidRequest("Each of `tool_calls` needs an `id` and a `function.name`.")
    try:
        arguments = msgspec.json.decode(given.function.arguments or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        raise InvalidRequest("The `arguments` of a tool call must be a JSON object.") from None
    return ToolCall(given.id, given.function.name, arguments, given.signature)
