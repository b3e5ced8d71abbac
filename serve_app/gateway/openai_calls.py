"""A tool call in OpenAI's words, as providers send it to the gateway and the gateway sends it to OpenAI's clients."""

import msgspec
from msgspec import Struct, field

from serve_app.gateway.conversation import ToolCall


class CalledFunction(Struct):
    name: str | None = None
    arguments: str | None = None


class _GoogleExtras(Struct):
    thought_signature: str | None = None


class _Extras(Struct):
    google: _GoogleExtras = field(default_factory=_GoogleExtras)


class OpenAiCall(Struct, omit_defaults=True):
    """In a stream, any part of one."""

    id: str | None = None
    type: str | None = None
    function: CalledFunction = field(default_factory=CalledFunction)
    extra_content: _Extras | None = None
    index: int | None = None

    @classmethod
    def of(cls, call: ToolCall, signed: bool = True, index: int | None = None) -> "OpenAiCall":
        extras = _Extras(_GoogleExtras(call.signature)) if signed and call.signature else None
        return cls(
            call.id, "function", CalledFunction(call.name, msgspec.json.encode(call.input).decode()), extras, index
        )

    @property
    def signature(self) -> str | None:
        return self.extra_content.google.thought_signature if self.extra_content else None
