"""The tools that store and change memories."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType

from serve_app.agents.naming import OneMemory, find_memory, keeping_name, store_named
from serve_app.agents.results import Memories, ShownMemory
from serve_app.agents.tools import Entities, tool
from serve_app.agents.visit import Visit
from serve_app.errors import InvalidRequest


class NewMemory(Entities, kw_only=True):
    text: Annotated[str | UnsetType, Meta(description="One statement that makes sense alone, with its reason.")] = UNSET
    memory_id: Annotated[
        str | UnsetType,
        Meta(description="A short name, such as `database-choice`. Replaces any memory that has this name."),
    ] = UNSET
    metadata: Annotated[dict[str, Any] | UnsetType, Meta(description="Labels to filter by later.")] = UNSET
    messages: Annotated[
        list[dict[str, Any]] | UnsetType, Meta(description="A conversation to remember, as `role` and `content`.")
    ] = UNSET
    infer: Annotated[
        bool | UnsetType, Meta(description="Draw facts from it. By default true for `messages`, false for `text`.")
    ] = UNSET


class ChangedMemory(OneMemory, kw_only=True):
    text: Annotated[str | UnsetType, Meta(description="The whole new text.")] = UNSET
    metadata: Annotated[dict[str, Any] | UnsetType, Meta(description="Replaces all its metadata.")] = UNSET


@tool("adds")
async def add_memory(visit: Visit, given: NewMemory) -> Memories:
    """Remember something for later sessions: a decision and its reason, a convention, a preference, or the cause of a
    hard bug. Store one fact a call, and no secrets. Name with `memory_id` what may change, so that the next version
    replaces this one."""
    ids = visit.completed(given.entity_ids())
    if given.memory_id is not UNSET:
        if given.text is UNSET or given.messages:
            raise InvalidRequest("With `memory_id`, give `text` and no `messages`: a name stands for one memory.")
        return (await store_named(visit, given.memory_id, given.text, ids, given.metadata or {})).brief(ids)
    infer = bool(given.messages) if given.infer is UNSET else given.infer
    body = {**ids, **_content(given), "metadata": given.metadata or {}, "infer": infer}
    return (await visit.ask("POST /v1/memories", Memories, body)).brief(ids)


@tool("destroys")
async def update_memory(visit: Visit, given: ChangedMemory) -> ShownMemory:
    """Overwrite the text or metadata of one memory that is wrong or out of date. It keeps its id."""
    if given.text is UNSET and given.metadata is UNSET:
        raise InvalidRequest("Give `text`, `metadata` or both.")
    memory = await find_memory(visit, given)
    body = {
        "text": None if given.text is UNSET else given.text,
        "metadata": None if given.metadata is UNSET else keeping_name(memory, given.metadata),
    }
    return await visit.ask("PUT /v1/memories/{memory_id}", ShownMemory, body, parts={"memory_id": memory.id})


def _content(given: NewMemory) -> dict[str, object]:
    if not given.messages:
        if given.text is UNSET:
            raise InvalidRequest("Give `text`, or `messages`.")
        return {"text": given.text}
    # Mem0's tool asks for a summary in `text` beside the conversation.
    is_new = given.text and all(message.get("content") != given.text for message in given.messages)
    return {"messages": [*given.messages, given.text] if is_new else given.messages}
