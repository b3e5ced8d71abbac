"""Stores conversations, and sees each through extraction."""

import asyncio
from contextlib import suppress
from uuid import UUID

from msgspec.structs import replace

from serve_app.desk.client import Desk
from serve_app.desk.interface import Metadata
from serve_app.desk.jobs import JobRunner
from serve_app.errors import ProviderFailed, RetentiveError, Unavailable, needs_extraction_model
from serve_app.extraction.distiller import Distiller
from serve_app.extraction.repository import Job, Order, claim, enqueue, finish
from serve_app.governance.directory import ProjectDirectory
from serve_app.governance.steering import Steering
from serve_app.kit.faults import reportable
from serve_app.ledger.repository import StoredEvent, find_event
from serve_app.memories.service import MemoryService, Written
from serve_app.records.callers import Caller
from serve_app.records.changes import Add, Taxonomy
from serve_app.records.memory import Reach
from serve_app.settings import Settings

POLL_INTERVAL_S = 0.5
PATIENCE_S = 120
"""For an add that waits for its facts. Mem0's clients give up after 300 seconds."""
_UNSTEERED = Steering()


class Extractor:
    def __init__(
        self,
        settings: Settings,
        distiller: Distiller,
        memories: MemoryService,
        projects: ProjectDirectory,
        desk: Desk,
        metadata: Metadata,
    ) -> None:
        self._settings = settings
        self._distiller = distiller
        self._memories = memories
        self._projects = projects
        self._desk = desk
        self._awaited: dict[UUID, asyncio.Event] = {}
        self.jobs: JobRunner[Job] = JobRunner(metadata, "extractions", self._claim, self._run)

    async def steering_for(self, caller: Caller, add: Add, of_call: Steering = _UNSTEERED) -> Steering | None:
        """`None` if the add's project has no extraction model."""
        policy = await self._projects.policy_of(caller, add.scope)
        if policy.extraction_model:
            return of_call.over(policy.steering)
        if policy.steering.includes or policy.steering.excludes:
            raise needs_extraction_model("exclusion_prompt" if policy.steering.excludes else "inclusion_prompt")
        return None

    async def add(
        self,
        caller: Caller,
        adds: list[Add],
        steering: Steering | None,
        *,
        categories: Taxonomy | None = None,
    ) -> Written:
        """Returns once the turns are durable and searchable and, with `steering`, their extraction is queued."""
        if steering:
            # Clients send a growing conversation again and again; only its last turn is sure to be said anew.
            adds = [*(replace(add, is_resent=True) for add in adds[:-1]), adds[-1]]
        written = await self._memories.write(caller, adds, categories=categories, echo=True)
        if steering and written.event_id:
            turn_ids = list(dict.fromkeys(done.memory_id for done in written.done))
            order = Order(adds[0].scope, turn_ids, steering, categories, adds[0].timestamp_us)
            await self._desk.run(caller, enqueue, Job(written.event_id, order))
            self.jobs.wake(caller.tenant_id)
        return written

    async def outcome_of(self, caller: Caller, event_id: UUID) -> StoredEvent | None:
        """Waits for the extraction, which another replica may be running. `None` if it is taking too long."""
        self._awaited[event_id] = finished = asyncio.Event()
        reach, most = Reach(caller.tenant_id, None, None, None), self._settings.max_messages
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_S):
                    while True:
                        with suppress(TimeoutError):
                            await asyncio.wait_for(finished.wait(), POLL_INTERVAL_S)
                        finished.clear()
                        event = await self._desk.run(caller, find_event, reach, event_id, most)
                        if not (event and event.is_pending):
                            return event
            return None
        finally:
            del self._awaited[event_id]

    async def _claim(self, caller: Caller) -> list[Job]:
        return await self._desk.run(caller, claim, self._settings.max_tenant_extractions)

    async def _run(self, caller: Caller, job: Job) -> None:
        fault = None
        try:
            await self._distiller.distil(job)
        except Unavailable:
            raise
        except Exception as error:
            fault = f"Extraction failed, so the turns stay as they were said. {_without_quotes(reportable(error))}"
        kept = {turn.id for turn in await self._distiller.turns_of(job.order) if not turn.traits.distilled}
        replaced = [turn_id for turn_id in job.order.turn_ids if turn_id not in kept]
        await self._desk.run(caller, finish, job.event_id, replaced, fault)
        if waiter := self._awaited.get(job.event_id):
            waiter.set()


def _without_quotes(error: RetentiveError) -> str:
    """The ledger is not encrypted, and what follows the colon is the provider's, which may quote the turns."""
    return error.detail.partition(": ")[0].rstrip(".") + "." if isinstance(error, ProviderFailed) else error.detail
