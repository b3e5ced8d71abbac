"""One chat, in whichever format it came: checked, given its memories, sent to its provider, and remembered."""

from typing import Annotated, NamedTuple

from fastapi import Request, Response
from msgspec import Meta, field

from serve_app.chat.remembering import MemoryOptions, MemoryReport, recall, remember
from serve_app.errors import InvalidRequest, item_faults
from serve_app.gateway.calls import Credentials
from serve_app.gateway.conversation import Message, Prompt, Reply
from serve_app.gateway.credentials import NONE
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.events import EventStream, Frames, while_connected
from serve_app.http.values import checked_text
from serve_app.link.streams import OnText
from serve_app.providers import MAX_MODEL_CHARS, Provider
from serve_app.services import Services
from serve_app.settings import Settings

MAX_TOOLS = 1024
MaxTokens = Annotated[float, Meta(ge=1, le=2**31, multiple_of=1)]
Temperature = Annotated[float, Meta(ge=0, le=2)]


class Config(Credentials, frozen=True, rename="camel"):
    max_tokens: MaxTokens | None = None
    temperature: Temperature | None = None
    cache_control: bool | None = None
    base_url: str | None = field(default=None, name="baseURL")
    # Were this spelling ignored, the prompt would go to another server than was meant.
    base_url_too: str | None = field(default=None, name="baseUrl")

    def __repr__(self) -> str:
        return "Config(…)"

    @property
    def url(self) -> str | None:
        return self.base_url or self.base_url_too


class Order(NamedTuple):
    provider: Provider
    prompt: Prompt
    config: Config | None
    memory: MemoryOptions | None
    stream: bool


class Outcome(NamedTuple):
    reply: Reply
    memory: MemoryReport | None


class Format(Frames[Outcome]):
    def whole(self, outcome: Outcome) -> object:
        raise NotImplementedError


async def respond(request: Request, order: Order, written_as: Format, services: Services) -> Response:
    """Whatever needs no provider fails before a stream opens, as an ordinary error."""
    caller, config = call_of(request).caller, order.config
    _check(order.prompt, services.settings)
    route = await services.gateway.route(
        caller, order.provider, order.prompt.model, config or NONE, config.url if config else None
    )
    recalled = await recall(caller, order.memory, order.prompt, services) if order.memory else None

    async def answer(on_text: OnText | None = None) -> Outcome:
        reply = await services.gateway.chat(route, recalled.prompt if recalled else order.prompt, on_text)
        return Outcome(reply, await remember(caller, recalled, reply, services) if recalled else None)

    if order.stream:
        return EventStream(written_as, answer)
    return json_response(written_as.whole(await while_connected(request, answer())))


def _check(prompt: Prompt, settings: Settings) -> None:
    if not checked_text("model", prompt.model, MAX_MODEL_CHARS).isprintable():
        raise InvalidRequest("`model` must not hold control characters.")
    if not 1 <= len(prompt.messages) <= settings.max_messages:
        raise InvalidRequest(f"`messages` must hold 1 to {settings.max_messages:,} items.")
    if len(prompt.tools) > MAX_TOOLS:
        raise InvalidRequest(f"`tools` has more than {MAX_TOOLS:,} items.")
    for place, message in enumerate(prompt.messages):
        if fault := _fault_in(message, settings.max_turn_chars):
            with item_faults("messages", place):
                raise InvalidRequest(fault)


def _fault_in(message: Message, max_chars: int) -> str | None:
    if message.content and len(message.content) > max_chars:
        return f"`content` is longer than {max_chars:,} characters."
    if message.tool_calls and message.role != "assistant":
        return "Only the role `assistant` makes tool calls."
    if message.tool_results and message.role not in ("tool", "user"):
        return "Tool results go in a message with the role `tool`."
    if message.role == "tool" and not message.tool_results:
        return "A message with the role `tool` needs `toolResults`."
    if message.content is None and message.role != "assistant" and not message.tool_results:
        return "`content` is required."
    return None
