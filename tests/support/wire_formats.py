"""A model's answer in each provider's documented format, whole and streamed."""

import json
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7
SIGNATURE = "c2lnbmVk"


@dataclass
class Say:
    text: str = ""
    calls: dict[str, tuple[str, dict]] = field(default_factory=dict)
    """Names and arguments, by id."""
    is_at_limit: bool = False
    """The last call's arguments are then cut short, where they travel as text."""

    def arguments(self) -> list[tuple[str, str, str]]:
        calls = [(call_id, name, json.dumps(given)) for call_id, (name, given) in self.calls.items()]
        return [*calls[:-1], (*calls[-1][:2], calls[-1][2][:-3])] if calls and self.is_at_limit else calls

    def reason(self, limit: str, tool: str, end: str) -> str:
        return limit if self.is_at_limit else tool if self.calls else end


def pieces(text: str) -> list[str]:
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def sse(data: object, event: str = "") -> bytes:
    named = f"event: {event}\r\n" if event else ""
    return f"{named}data: {json.dumps(data, ensure_ascii=False)}\r\n\r\n".encode()


class OpenAi:
    stream_type = "text/event-stream"
    usage = (("prompt_tokens", INPUT_TOKENS), ("completion_tokens", OUTPUT_TOKENS), ("total_tokens", 18))

    def whole(self, say: Say) -> dict:
        calls = [self.call(*call) for call in say.arguments()]
        message = {"role": "assistant", "content": say.text or None, "tool_calls": calls or None}
        choice = {"index": 0, "message": message, "finish_reason": say.reason("length", "tool_calls", "stop")}
        return {"id": "c", "object": "chat.completion", "choices": [choice], "usage": dict(self.usage)}

    def call(self, call_id: str, name: str, arguments: str) -> dict:
        return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}

    def chunk(self, reason: str | None = None, **delta: object) -> bytes:
        return sse({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": None})

    def text_frames(self, say: Say) -> Iterator[bytes]:
        yield b": keep-alive\n\n" + self.chunk(role="assistant", content="")
        yield from (self.chunk(content=piece) for piece in pieces(say.text))

    def last_frames(self, say: Say) -> Iterator[bytes]:
        calls = say.arguments()
        for index, (call_id, name, _) in enumerate(calls):
            yield self.chunk(tool_calls=[{"index": index, **self.call(call_id, name, "")}])
        # The arguments of parallel calls come interleaved.
        parts = [(n, index, part) for index, call in enumerate(calls) for n, part in enumerate(pieces(call[2]))]
        for _, index, part in sorted(parts):
            yield self.chunk(tool_calls=[{"index": index, "function": {"arguments": part}}])
        yield self.chunk(say.reason("length", "tool_calls", "stop"))
        yield sse({"choices": [], "usage": dict(self.usage)}) + b"data: [DONE]\n\n"

    def error(self, message: str) -> object:
        return {"error": {"message": message, "type": "server_error"}}

    def error_frame(self, message: str) -> bytes:
        return sse(self.error(message))


class Gemini(OpenAi):
    """It signs its calls, sends each whole with no index, ends with `stop`, and counts thinking only in the total."""

    usage = (("prompt_tokens", INPUT_TOKENS), ("completion_tokens", 2), ("total_tokens", 18))

    def call(self, call_id: str, name: str, arguments: str) -> dict:
        return super().call(call_id, name, arguments) | {"extra_content": {"google": {"thought_signature": SIGNATURE}}}

    def last_frames(self, say: Say) -> Iterator[bytes]:
        yield from (self.chunk(tool_calls=[self.call(*call)]) for call in say.arguments())
        choice = {"index": 0, "delta": {}, "finish_reason": say.reason("length", "stop", "stop")}
        yield sse({"choices": [choice], "usage": dict(self.usage)}) + b"data: [DONE]\n\n"

    def error(self, message: str) -> object:
        return [{"error": {"code": 500, "message": message}}]

    def error_frame(self, message: str) -> bytes:
        return sse({"error": {"code": 500, "message": message}})


class Anthropic:
    stream_type = "text/event-stream"
    usage = (("input_tokens", 3), ("cache_read_input_tokens", INPUT_TOKENS - 3))

    def whole(self, say: Say) -> dict:
        blocks = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": say.text}]
        blocks += [
            {"type": "tool_use", "id": i, "name": name, "input": given} for i, (name, given) in say.calls.items()
        ]
        usage = dict(self.usage, output_tokens=OUTPUT_TOKENS)
        reason = say.reason("max_tokens", "tool_use", "end_turn")
        return {"type": "message", "role": "assistant", "content": blocks, "stop_reason": reason, "usage": usage}

    def event(self, kind: str, **fields: object) -> bytes:
        return sse({"type": kind, **fields}, kind)

    def text_frames(self, say: Say) -> Iterator[bytes]:
        yield self.event("message_start", message={"content": [], "usage": dict(self.usage, output_tokens=1)})
        yield self.event("ping") + self.event(
            "content_block_start", index=0, content_block={"type": "text", "text": ""}
        )
        for piece in pieces(say.text):
            yield self.event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})

    def last_frames(self, say: Say) -> Iterator[bytes]:
        for index, (call_id, name, arguments) in enumerate(say.arguments(), 1):
            block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
            yield self.event("content_block_start", index=index, content_block=block)
            for part in pieces(arguments):
                yield self.event(
                    "content_block_delta", index=index, delta={"type": "input_json_delta", "partial_json": part}
                )
            yield self.event("content_block_stop", index=index)
        delta = {"stop_reason": say.reason("max_tokens", "tool_use", "end_turn")}
        yield self.event("message_delta", delta=delta, usage={"output_tokens": OUTPUT_TOKENS})
        yield self.event("message_stop")

    def error(self, message: str) -> object:
        return {"type": "error", "error": {"type": "overloaded_error", "message": message}}

    def error_frame(self, message: str) -> bytes:
        return sse(self.error(message), "error")


class Bedrock:
    stream_type = "application/vnd.amazon.eventstream"
    usage = (("inputTokens", INPUT_TOKENS), ("outputTokens", OUTPUT_TOKENS), ("totalTokens", 18))

    def whole(self, say: Say) -> dict:
        # Converse leaves out a call that the limit cut off.
        calls = list(say.calls.items())[: -1 if say.is_at_limit else None]
        uses = [{"toolUse": {"toolUseId": i, "name": name, "input": given}} for i, (name, given) in calls]
        message = {"role": "assistant", "content": [{"text": say.text}, *uses]}
        reason = say.reason("max_tokens", "tool_use", "end_turn")
        return {"output": {"message": message}, "stopReason": reason, "usage": dict(self.usage)}

    def event(self, kind: str, family: str = "event", **payload: object) -> bytes:
        named = {":message-type": family, f":{family}-type": kind, ":content-type": "application/json"}
        headers = b"".join(
            struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode())
            for name, value in named.items()
        )
        body = json.dumps(payload).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
        return message + struct.pack(">I", zlib.crc32(message))

    def text_frames(self, say: Say) -> Iterator[bytes]:
        yield self.event("messageStart", role="assistant")
        for piece in pieces(say.text):
            yield self.event("contentBlockDelta", contentBlockIndex=0, delta={"text": piece})

    def last_frames(self, say: Say) -> Iterator[bytes]:
        for index, (call_id, name, arguments) in enumerate(say.arguments(), 1):
            start = {"toolUse": {"toolUseId": call_id, "name": name}}
            yield self.event("contentBlockStart", contentBlockIndex=index, start=start)
            for part in pieces(arguments):
                yield self.event("contentBlockDelta", contentBlockIndex=index, delta={"toolUse": {"input": part}})
        yield self.event("messageStop", stopReason=say.reason("max_tokens", "tool_use", "end_turn"))
        yield self.event("metadata", usage=dict(self.usage), metrics={"latencyMs": 1})

    def error(self, message: str) -> object:
        return {"message": message}

    def error_frame(self, message: str) -> bytes:
        return self.event("throttlingException", "exception", message=message)
