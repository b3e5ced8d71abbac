"""Anthropic and Bedrock take the system prompt apart, and then turns that alternate, each a list of blocks."""

from collections.abc import Callable
from typing import Any

from serve_app.gateway.conversation import Prompt, ToolCall, ToolResult

Block = dict[str, Any]
_JSON_ONLY = "Answer with one JSON object, and nothing else."


def system_and_turns(
    prompt: Prompt,
    text: Callable[[str], Block],
    call: Callable[[ToolCall], Block],
    result: Callable[[ToolResult], Block],
) -> tuple[list[Block], list[dict[str, Any]]]:
    system: list[Block] = []
    turns: list[dict[str, Any]] = []
    for message in prompt.messages:
        # Both refuse a blank block of text, and want results ahead of any text.
        said = [text(message.content)] if message.content and not message.content.isspace() else []
        blocks = [*map(result, message.tool_results or ()), *said, *map(call, message.tool_calls or ())]
        role = "assistant" if message.role == "assistant" else "user"
        if message.role == "system":
            system += said
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    if prompt.json_format and prompt.json_format.schema is None:
        system.append(text(_JSON_ONLY))
    return system, turns
