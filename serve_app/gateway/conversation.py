"""A prompt and its reply, whatever the provider. On `/v1/chat` they travel as they are."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

DEFAULT_MAX_TOKENS = 4096
StopReason = Literal["end_turn", "tool_use", "max_tokens", "stop_sequence"]


class _Wire(Struct, rename="camel", omit_defaults=True):
    pass


class ToolCall(_Wire):
    id: str
    name: str
    input: dict[str, Any]
    signature: Annotated[str | None, Meta(description="Opaque. Send it back unchanged.")] = None


class ToolResult(_Wire):
    tool_call_id: str
    content: str
    name: str | None = None
    is_error: bool | None = None


class Message(_Wire):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_results: list[ToolResult] | None = None


class Tool(_Wire):
    name: str
    parameters: dict[str, Any]
    description: str | None = None
    strict: bool | None = None


class NamedTool(_Wire):
    name: str


class JsonFormat(_Wire):
    """Asks for a JSON object, which fits `schema` if there is one."""

    schema: dict[str, Any] | None = None
    name: str = "answer"
    strict: bool | None = None


class Prompt(_Wire):
    model: str
    messages: list[Message]
    tools: list[Tool] = []
    max_tokens: int | None = None
    temperature: float | None = None
    cache_control: bool = False
    top_p: float | None = None
    stop: list[str] | None = None
    tool_choice: Literal["auto", "none", "required"] | NamedTool | None = None
    json_format: JsonFormat | None = None
    extras: dict[str, Any] = {}
    """Options in OpenAI's words, for the providers that speak its protocol."""


class Usage(_Wire):
    input_tokens: int
    output_tokens: int
    total_tokens: int


class Reply(_Wire):
    text: str
    tool_calls: list[ToolCall]
    usage: Usage
    stop_reason: StopReason

    @property
    def message(self) -> Message:
        return Message("assistant", self.text or (None if self.tool_calls else ""), self.tool_calls or None)
