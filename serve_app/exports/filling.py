"""Fills an export's `schema` from its memories. It is done at each fetch, so that no deleted memory lives on in it."""

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import msgspec

from serve_app.errors import RetentiveError
from serve_app.gateway.conversation import JsonFormat
from serve_app.memories.quoting import DATA_ONLY, described, quoted, tagged
from serve_app.records.callers import Caller
from serve_app.records.memory import Record
from serve_app.services import Services

MAX_READINGS = 16
_RULES = (
    f"Fill in the schema from the memories, which run from the newest to the oldest. {DATA_ONLY} Keep what has been "
    "filled in so far, which comes from newer memories, and add to it. Invent nothing: where the memories say nothing, "
    "give null or an empty list. Answer with the JSON object alone."
)


class Filled(NamedTuple):
    data: dict[str, Any] | None
    message: str


async def fill_schema(
    caller: Caller,
    model: str,
    schema: object,
    instructions: str | None,
    records: AsyncIterator[list[Record]],
    services: Services,
) -> Filled:
    schema = _parsed(schema)
    is_json_schema = isinstance(schema, dict) and isinstance(schema.get("properties"), dict)
    wanted = JsonFormat({"type": "object", **schema}, "export") if is_json_schema and isinstance(schema, dict) else None
    rules = "\n\n".join(filter(None, (_RULES, f"Schema:\n{quoted(schema)}", instructions)))
    readings, is_all = await _readings(caller, model, records, services)
    data: dict[str, Any] = {}
    try:
        for lines in readings:
            material = f"{tagged('so_far', [quoted(data)])}\n{tagged('memories', lines)}"
            data = await services.gateway.ask_for(
                dict[str, Any], caller, model, rules, material, wanted or JsonFormat()
            )
    except RetentiveError as error:
        return Filled(None, f"The export is ready, but its schema could not be filled. {error.detail}")
    count = sum(map(len, readings))
    return Filled(
        data, f"The export is ready. Its schema is filled from {'' if is_all else 'the newest '}{count:,} memories."
    )


def _parsed(schema: object) -> object:
    """Mem0's Python client sends it as text."""
    try:
        return msgspec.json.decode(schema) if isinstance(schema, str) else schema
    except (msgspec.DecodeError, RecursionError):
        return schema


async def _readings(
    caller: Caller, model: str, pages: AsyncIterator[list[Record]], services: Services
) -> tuple[list[list[str]], bool]:
    """Lines for each call of the model, and whether they are all that there is."""
    size, room = services.settings.extraction_chars, 0
    readings: list[list[str]] = []
    async for records in pages:
        for record in records:
            # A project that has another model, or none, has not agreed to this one.
            if (
                record.memory.traits.distilled
                or (await services.projects.policy_of(caller, record.scope)).extraction_model != model
            ):
                continue
            line = quoted(described(record.memory, record.memory.text[:size], with_turns=False))
            if len(line) > room:
                if len(readings) == MAX_READINGS:
                    return readings, False
                readings.append([])
                room = size
            readings[-1].append(line)
            room -= len(line)
    return readings, True
