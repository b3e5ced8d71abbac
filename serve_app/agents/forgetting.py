"""The tools that delete. Defaults may narrow a delete, but never supply its target."""

from dataclasses import replace
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from serve_app.agents.naming import OneMemory, find_memory
from serve_app.agents.results import Deleted
from serve_app.agents.tools import Entities, tool
from serve_app.agents.visit import Visit
from serve_app.errors import InvalidRequest

_IDS = "`user_id`, `agent_id`, `app_id` and `run_id`"


class Target(Entities, kw_only=True):
    user_id: Annotated[str | UnsetType, Meta(description="There is no default; get_scope shows the usual ids.")] = UNSET


@tool("destroys")
async def forget_memory(visit: Visit, given: OneMemory) -> Deleted:
    """Delete one memory for good, when the user asks or it no longer holds. To correct one, use update_memory."""
    parts = {"memory_id": (await find_memory(visit, given)).id}
    return await visit.ask("DELETE /v1/memories/{memory_id}", Deleted, parts=parts)


delete_memory = replace(forget_memory, name="delete_memory", description="The same as forget_memory.")


@tool("destroys")
async def delete_all_memories(visit: Visit, given: Target) -> Deleted:
    """Delete for good every memory that has all the ids given; at least one is required. Only when the user has asked
    for exactly this."""
    if not (ids := given.entity_ids()):
        raise InvalidRequest(f"Nothing was deleted: say whose memories with at least one of {_IDS}.")
    return await visit.ask("DELETE /v1/memories", Deleted, query={**visit.completed(ids)})


@tool("destroys")
async def delete_entities(visit: Visit, given: Target) -> Deleted:
    """Erase one user, agent, app or run for good, with all its memories and their history, in every repository. Give
    exactly one id. Only when the user has asked for exactly this."""
    if len(ids := given.entity_ids()) != 1:
        raise InvalidRequest(f"Nothing was deleted: give exactly one of {_IDS}.")
    [(entity, name)] = ids.items()
    parts = {"type": entity.removesuffix("_id"), "name": name}
    return await visit.ask("DELETE /v2/entities/{type}/{name}", Deleted, parts=parts)
