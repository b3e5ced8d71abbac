"""The memory service's writes, onto which every API is a translation."""

import time
from collections.abc import Sequence
from contextlib import suppress
from types import NoneType
from typing import NamedTuple
from uuid import UUID, uuid4

from msgspec.structs import replace

from serve_app.desk.interface import Metadata
from serve_app.errors import InvalidRequest, NotFound, Unavailable, no_such_memory
from serve_app.filters.analysis import simplified
from serve_app.filters.grammar import ALWAYS, NEVER, View
from serve_app.governance.directory import ProjectDirectory
from serve_app.kit.pacing import paced
from serve_app.memories.coordinator import WriteCoordinator
from serve_app.memories.routing import ShardRouter
from serve_app.memories.selection import Selection
from serve_app.messages.banks import BankRef, Consolidate, Locate, Purge, RecordEvent, Sweep, Write
from serve_app.records.callers import Caller
from serve_app.records.changes import Cause, Change, Done, Edit, Rate, Remove, Taxonomy
from serve_app.records.memory import Reach, Scope, partition_of
from serve_app.records.rows import EventType
from serve_app.records.scope_ids import could_be_ids

UNPLACED = Scope(0, "", "", "")
"""The scope of a change that names its memory by id, until the service has found it."""
_REFUSALS = {NotFound: "A memory was not found.", InvalidRequest: "A memory is immutable."}


class Written(NamedTuple):
    event_id: UUID | None
    scopes: list[Scope]
    done: list[Done]


class Erased(NamedTuple):
    event_id: UUID
    memories: int


class MemoryService:
    def __init__(self, router: ShardRouter, metadata: Metadata, projects: ProjectDirectory) -> None:
        self._router = router
        self._projects = projects
        self._coordinator = WriteCoordinator(router, metadata)

    async def write(
        self,
        caller: Caller,
        changes: Sequence[Change],
        event_type: EventType | None = "ADD",
        *,
        categories: Taxonomy | None = None,
        echo: bool = False,
        event_id: UUID | None = None,
    ) -> Written:
        """Make all the changes or none. `categories` replaces each project's, but the standard ones give way."""
        caller.require_writer()
        scopes = [change.scope for change in changes]
        taxonomies: dict[str, dict[str, Taxonomy]] = {}
        for scope in {(scope.org_id, scope.project_id): scope for scope in scopes}.values():
            own = (await self._projects.policy_of(caller, scope)).categories
            if taxonomy := (own or categories) if categories == "standard" else (categories or own):
                taxonomies.setdefault(scope.org_id, {})[scope.project_id] = taxonomy
        cause = Cause(event_type, _narrowest(scopes), event_id or uuid4()) if event_type else None
        done = await self._coordinator.write(Write(list(changes), cause, taxonomies, echo))
        return Written(cause.event_id if cause else None, scopes, done)

    async def write_by_id(
        self,
        caller: Caller,
        reach: Reach,
        changes: Sequence[Edit | Rate | Remove],
        event_type: EventType | None,
        *,
        categories: Taxonomy | None = None,
        echo: bool = False,
    ) -> Written:
        caller.require_writer()
        started_at = time.perf_counter()
        scopes = await self.locate(reach, [change.memory_id for change in changes])
        try:
            for change in changes:
                if change.memory_id not in scopes:
                    raise no_such_memory(change.memory_id)
            placed = [replace(change, scope=scopes[change.memory_id]) for change in changes]
            return await self.write(caller, placed, event_type, categories=categories, echo=echo)
        except (NotFound, InvalidRequest) as refusal:
            if event_type:
                cause = Cause(event_type, _narrowest(list(scopes.values())) if scopes else reach.in_one_project())
                with suppress(Unavailable):
                    await self._record(cause, started_at, _REFUSALS[type(refusal)])
            raise

    async def locate(self, reach: Reach, memory_ids: list[str]) -> dict[str, Scope]:
        return await self._router.ask_any(Locate(reach, could_be_ids(memory_ids)), dict[str, Scope], reach)

    async def erase(self, caller: Caller, selection: Selection, *, traceless: bool) -> Erased:
        """Delete all that matches, hidden or not. With `traceless`, its history goes too."""
        caller.require_writer()
        started_at, reach, condition = time.perf_counter(), selection.reach, selection.view.condition
        cause, whole, in_part = Cause("DELETE", reach), {}, []
        if reach.user_id is not None and condition is None:
            whole[reach.user_id] = BankRef(reach.scope(), partition_of(reach.tenant_id, reach.user_id), 0)
        else:
            async for ref in paced(await self._router.ask_any(selection.banks(traceless), list[BankRef])):
                left = simplified(condition or ALWAYS, ref.scope.user_id)
                if left == ALWAYS:
                    whole[ref.scope.user_id] = ref
                elif left != NEVER and ref.size:
                    in_part.append(ref)

        def purge(share: list[BankRef]) -> Purge:
            return Purge(reach, [ref.scope.user_id for ref in share], cause, traceless)

        view = View(condition, show_expired=True, include_merged=True)
        count = sum(await self._router.scatter(list(whole.values()), purge, int))
        count += sum(await self._router.scatter(in_part, lambda share: Sweep(share, view, cause, traceless), int))
        if not count:
            await self._record(cause, started_at)
        return Erased(cause.event_id, count)

    async def consolidate(self, caller: Caller, selection: Selection, threshold: float) -> tuple[int, int]:
        """Returns how many memories were merged away, and how many remain."""
        caller.require_writer()
        started_at, cause = time.perf_counter(), Cause("CONSOLIDATE", selection.reach)
        banks = await self._router.ask_any(selection.banks(), list[BankRef])
        if banks:
            cause = replace(cause, reach=_narrowest([ref.scope for ref in banks]))
        counts = await self._router.scatter(
            banks, lambda share: Consolidate(share, selection.view, threshold, cause), tuple[int, int]
        )
        merged = sum(merged for merged, _ in counts)
        if not merged:
            await self._record(cause, started_at)
        return merged, sum(remaining for _, remaining in counts)

    async def require_ready(self) -> None:
        await self._router.require_all_partitions()

    async def _record(self, cause: Cause, started_at: float, error: str | None = None) -> None:
        """For a request that changed nothing, and so had no commit to carry its event."""
        await self._router.ask_any(RecordEvent(cause, (time.perf_counter() - started_at) * 1000, error), NoneType)


def _narrowest(scopes: list[Scope]) -> Reach:
    first, distinct = scopes[0], set(scopes)
    if any((scope.org_id, scope.project_id) != (first.org_id, first.project_id) for scope in distinct):
        one_org = all(scope.org_id == first.org_id for scope in distinct)
        return Reach(first.tenant_id, first.org_id if one_org else None, None, None)
    return Reach(first.tenant_id, first.org_id, first.project_id, first.user_id if len(distinct) == 1 else None)
