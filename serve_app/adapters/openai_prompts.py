"""Writes a prompt as a request in OpenAI's chat-completions protocol."""

from typing import Any

from serve_app.gateway.calls import Chat
from serve_app.gateway.conversation import JsonFormat, Message, NamedTool, Tool
from serve_app.gateway.openai_calls import OpenAiCall


def request_for(call: Chat) -> dict[str, Any]:
    prompt, provider, choice = call.prompt, call.target.provider, call.prompt.tool_choice
    body = {
        **prompt.extras,
        "model": prompt.model,
        "messages": [each for message in prompt.messages for each in _messages(message, provider == "google")],
        # OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
        "max_completion_tokens" if provider == "openai" else "max_tokens": prompt.max_tokens,
        "temperature": prompt.temperature,
        "top_p": prompt.top_p,
        "stop": prompt.stop,
        "tools": list(map(_tool, prompt.tools)) or None,
        "tool_choice": {"type": "function", "function": choice} if isinstance(choice, NamedTool) else choice,
        "response_format": prompt.json_format and _format(prompt.json_format),
        "cache_salt": call.target.cache_salt,
    }
    if call.stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return {name: value for name, value in body.items() if value is not None}


def _messages(message: Message, signed: bool) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [
        {"role": "tool", "tool_call_id": result.tool_call_id, "content": result.content}
        for result in message.tool_results or ()
    ]
    if message.tool_calls:
        calls = [OpenAiCall.of(call, signed) for call in message.tool_calls]
        messages.append({"role": "assistant", "content": message.content or None, "tool_calls": calls})
    elif message.content or not messages:
        messages.append({"role": "user" if message.role == "tool" else message.role, "content": message.content or ""})
    return messages


def _tool(tool: Tool) -> dict[str, Any]:
    return {"type": "function", "function": tool}


def _format(wanted: JsonFormat) -> dict[str, Any]:
    if wanted.schema is None:
        return {"type": "json_object"}
    schema = {"name": wanted.name, "schema": wanted.schema, "strict": bool(wanted.strict)}
    return {"type": "json_schema", "json_schema": schema}
