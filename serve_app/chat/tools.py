"""A tool as requests give it: flat, or wrapped in `function` as OpenAI has it."""

from typing import Any

from msgspec import Struct

from serve_app.errors import InvalidRequest
from serve_app.gateway.conversation import Tool


class FlatTool(Struct):
    name: str | None = None
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class GivenTool(FlatTool):
    function: FlatTool | None = None


def tools_of(given: list[GivenTool] | None) -> list[Tool]:
    tools = []
    for place, each in enumerate(given or ()):
        tool = each.function or each
        if not tool.name or tool.name.isspace():
            raise InvalidRequest(f"`tools[{place}]` must be a function with a `name`.")
        tools.append(
            Tool(tool.name, tool.parameters or {"type": "object", "properties": {}}, tool.description, tool.strict)
        )
    return tools
