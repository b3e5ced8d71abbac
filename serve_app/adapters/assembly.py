"""Builds a reply from the pieces that a provider sends, and refuses one that is cut short or has no end."""

import secrets
from dataclasses import dataclass, field
from typing import Any

import msgspec

from serve_app.errors import ProviderBusy, ProviderFailed
from serve_app.gateway.conversation import Prompt, Reply, StopReason, ToolCall, Usage
from serve_app.gateway.tokens import estimated_usage
from serve_app.link.streams import OnText

_STOP_REASONS: dict[str, StopReason] = {
    **dict.fromkeys(("length", "max_tokens", "model_context_window_exceeded"), "max_tokens"),
    "stop_sequence": "stop_sequence",
}
_CHARS_PER_CALL = 100


@dataclass(slots=True)
class PartialCall:
    id: str = ""
    name: str = ""
    signature: str | None = None
    arguments: list[str] = field(default_factory=list)


class Assembly:
    def __init__(self, prompt: Prompt, on_text: OnText | None, max_chars: int) -> None:
        self._prompt = prompt
        self._on_text = on_text
        self._max_chars = self._room = max_chars
        self._pieces: list[str] = []
        self._calls: list[PartialCall] = []
        self._by_place: dict[int | None, PartialCall] = {}
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.reason: str | None = None
        """The provider's own word for why it stopped."""

    def add_text(self, text: str) -> None:
        self._take_room(len(text))
        self._pieces.append(text)
        if self._on_text:
            self._on_text(text)

    def call_at(self, place: int | None, call_id: str | None = None, name: str | None = None) -> PartialCall:
        """Some providers put all their calls in one place, where only a new id tells them apart."""
        call = self._by_place.get(place)
        if call is None or (call_id and call.id and call_id != call.id):
            self._take_room(_CHARS_PER_CALL)
            self._by_place[place] = call = PartialCall()
            self._calls.append(call)
        call.id, call.name = call_id or call.id, name or call.name
        return call

    def add_arguments(self, call: PartialCall, json: str) -> None:
        self._take_room(len(json))
        call.arguments.append(json)

    def add_whole_call(self, place: int, call_id: str | None, name: str | None, arguments: object) -> None:
        self.add_arguments(self.call_at(place, call_id, name), msgspec.json.encode(arguments or {}).decode())

    def reply(self) -> Reply:
        if self.reason is None:
            raise ProviderBusy("ended its reply before it was complete.")
        reason, text = _STOP_REASONS.get(self.reason, "end_turn"), "".join(self._pieces)
        calls = [call for partial in self._calls if (call := _completed(partial, reason))]
        return Reply(text, calls, self._usage(text), "tool_use" if calls else reason)

    def _usage(self, text: str) -> Usage:
        if self.input_tokens is None or self.output_tokens is None:
            return estimated_usage(self._prompt, text + "".join("".join(call.arguments) for call in self._calls))
        return Usage(self.input_tokens, self.output_tokens, self.input_tokens + self.output_tokens)

    def _take_room(self, chars: int) -> None:
        self._room -= chars
        if self._room < 0:
            raise ProviderFailed(f"sent a reply of more than {self._max_chars:,} characters.")


def _completed(call: PartialCall, reason: StopReason) -> ToolCall | None:
    """`None` if the output limit cut it off."""
    json = "".join(call.arguments).strip()
    try:
        arguments = msgspec.json.decode(json or ("" if reason == "max_tokens" else "{}"), type=dict[str, Any] | None)
    except (msgspec.DecodeError, RecursionError):
        if reason == "max_tokens":
            return None
        raise ProviderFailed("called a tool with arguments that are not a JSON object.") from None
    return ToolCall(call.id or f"call_{secrets.token_hex(12)}", call.name, arguments or {}, call.signature)
