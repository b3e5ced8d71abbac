"""Writes a prompt as a request in Anthropic's messages protocol."""

from typing import Any

from serve_app.adapters.blocks import Block, system_and_turns
from serve_app.gateway.calls import Chat
from serve_app.gateway.conversation import DEFAULT_MAX_TOKENS, NamedTool, Tool, ToolCall, ToolResult

_EPHEMERAL = {"type": "ephemeral"}


def request_for(call: Chat) -> dict[str, Any]:
    prompt, choice = call.prompt, call.prompt.tool_choice
    system, turns = system_and_turns(prompt, _text, _call, _result)
    if prompt.cache_control:
        for blocks in filter(None, (system, turns and turns[-1]["content"])):
            blocks[-1]["cache_control"] = _EPHEMERAL
    schema = prompt.json_format and prompt.json_format.schema
    body = {
        "model": prompt.model,
        "messages": turns,
        "system": system or None,
        "max_tokens": prompt.max_tokens or DEFAULT_MAX_TOKENS,
        "temperature": prompt.temperature,
        "top_p": prompt.top_p,
        "stop_sequences": prompt.stop,
        "tools": list(map(_tool, prompt.tools)) or None,
        "tool_choice": choice and _choice(choice),
        "output_config": {"format": {"type": "json_schema", "schema": schema}} if schema else None,
        "stream": call.stream or None,
    }
    return {name: value for name, value in body.items() if value is not None}


def _text(text: str) -> Block:
    return {"type": "text", "text": text}


def _call(call: ToolCall) -> Block:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}


def _result(result: ToolResult) -> Block:
    block = {"type": "tool_result", "tool_use_id": result.tool_call_id, "content": result.content}
    return {**block, "is_error": True} if result.is_error else block


def _tool(tool: Tool) -> Block:
    return {"name": tool.name, "description": tool.description or "", "input_schema": tool.parameters}


def _choice(choice: str | NamedTool) -> Block:
    if isinstance(choice, NamedTool):
        return {"type": "tool", "name": choice.name}
    return {"type": "any" if choice == "required" else choice}
