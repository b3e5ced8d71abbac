"""Memories that an agent names. A name is content, so the id is a keyed hash of it and of its scope."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Raw
from msgspec.structs import replace

from serve_app.agents.results import Memories, ShownMemory
from serve_app.agents.tools import Arguments, UserId
from serve_app.agents.visit import Visit
from serve_app.errors import InvalidRequest, NotFound
from serve_app.http import values
from serve_app.kit.times import now_us
from serve_app.mem0.wire import event_name
from serve_app.records.changes import Add, Restore
from serve_app.records.memory import TAG_FIELDS, Memory, Scope, Traits
from serve_app.records.scope_ids import clean_scope_id

NAME_KEY = "memory_name"
"""The metadata key that shows a memory's name."""


class OneMemory(Arguments, kw_only=True):
    memory_id: Annotated[str, Meta(description="An `id` from a result, or the name that add_memory was given.")]
    user_id: UserId = UNSET


async def find_memory(visit: Visit, given: OneMemory) -> Memory:
    """A name is looked up in one scope. An id reaches all that the key may touch, unless a user is named."""
    name, ids, services = clean_scope_id("memory_id", given.memory_id), given.entity_ids(), visit.host.services
    scoped = visit.completed(ids)
    named_id = _id_of(visit, await _bank_of(visit, scoped), scoped, name)
    reach = await services.projects.reach(visit.caller, None, None, ids.get("user_id"))
    for record in await services.reader.fetch(reach, [named_id, name]):
        return record.memory
    raise NotFound(f"No memory has the id or name {name}; find its `id` with search_memories or get_memories.")


async def store_named(visit: Visit, name: str, text: str, ids: dict[str, str], metadata: dict[str, Any]) -> Memories:
    """Create or replace, in one write. `name` may also be the id of one of that user's memories."""
    visit.caller.require_writer()
    services, name, scope = visit.host.services, clean_scope_id("memory_id", name), await _bank_of(visit, ids)
    memory_id = _id_of(visit, scope, ids, name)
    found = await services.reader.fetch(visit.caller.reach(scope.org_id, scope.project_id, None), [memory_id, name])
    old = next((record.memory for record in found if record.scope == scope), None)
    if found and not old and name.startswith("mem_"):
        raise InvalidRequest("That `memory_id` is the id of another user's memory; give its `user_id`, or a name.")
    if old and old.traits.immutable:
        raise InvalidRequest(f"The memory {old.id} is immutable: it can be deleted, but not replaced.")
    metadata = keeping_name(old, metadata) if old and old.id == name else metadata | {NAME_KEY: name}
    agent_id, app_id, run_id = map(ids.get, TAG_FIELDS)
    text = values.checked_text("text", text, services.settings.max_turn_chars)
    metadata_json = values.metadata_json(Raw(msgspec.json.encode(metadata)), services.settings)
    add = Add(scope, text, "memory", metadata_json, agent_id, app_id, run_id)
    if old:
        add = replace(add, timestamp_us=old.created_us, traits=Traits(arrived_us=old.arrived_us))
    # Later than what it replaces, even if this machine's clock is behind.
    restore = Restore(scope, add, old.id if old else memory_id, max(now_us(), old.updated_us + 1 if old else 0))
    written = await services.memories.write(visit.caller, [restore], "UPDATE" if old else "ADD")
    shown = ShownMemory(written.done[0].memory_id, text, metadata=metadata)
    return Memories([shown], event_id=event_name(written.event_id), status="REPLACED" if old else "SUCCEEDED")


def keeping_name(memory: Memory, metadata: dict[str, Any]) -> dict[str, Any]:
    name = msgspec.json.decode(memory.metadata_json).get(NAME_KEY)
    return metadata if name is None else metadata | {NAME_KEY: name}


async def _bank_of(visit: Visit, ids: dict[str, str]) -> Scope:
    return (await visit.host.services.projects.reach(visit.caller, None, None, ids.get("user_id"))).scope()


def _id_of(visit: Visit, scope: Scope, ids: dict[str, str], name: str) -> str:
    """An app has names of its own, since it may stand for a repository. With no user, so does each entity."""
    tags = [ids.get(field) for field in (("app_id",) if scope.user_id else TAG_FIELDS)]
    return "mem_" + visit.host.vault.digest(b"named memory", msgspec.json.encode([scope, tags, name]))[:16].hex()
