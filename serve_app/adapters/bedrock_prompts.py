"""Writes a prompt as a request in Bedrock's Converse protocol."""

from typing import Any

import msgspec

from serve_app.adapters.blocks import Block, system_and_turns
from serve_app.gateway.conversation import DEFAULT_MAX_TOKENS, NamedTool, Prompt, Tool, ToolCall, ToolResult

_CACHE_POINT = {"cachePoint": {"type": "default"}}


def request_for(prompt: Prompt) -> dict[str, Any]:
    system, turns = system_and_turns(prompt, _text, _call, _result)
    if prompt.cache_control:
        for blocks in filter(None, (system, turns and turns[-1]["content"])):
            blocks.append(_CACHE_POINT)
    inference = {
        "maxTokens": prompt.max_tokens or DEFAULT_MAX_TOKENS,
        "temperature": prompt.temperature,
        "topP": prompt.top_p,
        "stopSequences": prompt.stop,
    }
    request: dict[str, Any] = {"modelId": prompt.model, "messages": turns}
    request["inferenceConfig"] = {name: value for name, value in inference.items() if value is not None}
    if system:
        request["system"] = system
    # Bedrock has no way to forbid tools but to leave them out, which it refuses once one has been called.
    if prompt.tools and (prompt.tool_choice != "none" or any(message.tool_calls for message in prompt.messages)):
        request["toolConfig"] = {"tools": list(map(_tool, prompt.tools)), **_choice(prompt.tool_choice)}
    if prompt.json_format and prompt.json_format.schema:
        schema = {"name": prompt.json_format.name, "schema": msgspec.json.encode(prompt.json_format.schema).decode()}
        request["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}
    return request


def _text(text: str) -> Block:
    return {"text": text}


def _call(call: ToolCall) -> Block:
    return {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.input}}


def _result(result: ToolResult) -> Block:
    block = {
        "toolUseId": result.tool_call_id,
        "content": [_text(result.content if result.content.strip() else "(empty)")],
    }
    return {"toolResult": {**block, "status": "error"} if result.is_error else block}


def _tool(tool: Tool) -> Block:
    schema = {"json": tool.parameters}
    return {"toolSpec": {"name": tool.name, "description": tool.description or tool.name, "inputSchema": schema}}


def _choice(choice: str | NamedTool | None) -> Block:
    if isinstance(choice, NamedTool):
        return {"toolChoice": {"tool": {"name": choice.name}}}
    return {"toolChoice": {"any": {}}} if choice == "required" else {}
