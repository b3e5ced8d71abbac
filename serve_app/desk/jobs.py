"""Work that waits in Postgres, and that any ingress replica may run under a lease.

Whoever queues a job wakes its own runner, so nothing polls for work. One call in each tending interval renews this
replica's leases, and finds the jobs that another has dropped.
"""

from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from serve_app.desk.interface import JOB_LEASE_S, JobQueue, Metadata
from serve_app.kit.chores import repeat
from serve_app.kit.tasks import SingleFlight, spawn
from serve_app.records.callers import Caller

TEND_INTERVAL_S = JOB_LEASE_S / 4


class Leased(Protocol):
    @property
    def lease(self) -> UUID: ...


Job = TypeVar("Job", bound=Leased)


class JobRunner(Generic[Job]):
    """A job that raises is dropped, and runs again when its lease has lapsed."""

    def __init__(
        self,
        metadata: Metadata,
        queue: JobQueue,
        claim: Callable[[Caller], Awaitable[list[Job]]],
        run: Callable[[Caller, Job], Coroutine[Any, Any, None]],
    ) -> None:
        self._metadata = metadata
        self._queue: JobQueue = queue
        self._claim = claim
        self._run = run
        self._running: SingleFlight[UUID, None] = SingleFlight()
        self._claiming: SingleFlight[int, None] = SingleFlight()
        self._may_have_work: set[int] = set()
        self._is_stopped = False

    def start(self) -> None:
        self._tending = spawn(repeat(self._tend, TEND_INTERVAL_S))

    def stop(self) -> None:
        self._is_stopped = True
        self._tending.cancel()
        self._claiming.cancel_all()
        self._running.cancel_all()

    def wake(self, tenant_id: int) -> None:
        if not self._is_stopped:
            self._may_have_work.add(tenant_id)
            self._claiming.start(tenant_id, partial(self._claim_all, Caller(tenant_id)))

    async def _claim_all(self, caller: Caller) -> None:
        while caller.tenant_id in self._may_have_work:
            self._may_have_work.remove(caller.tenant_id)
            for job in await self._claim(caller):
                self._running.start(job.lease, partial(self._run_one, caller, job))

    async def _run_one(self, caller: Caller, job: Job) -> None:
        await self._run(caller, job)
        self.wake(caller.tenant_id)

    async def _tend(self) -> None:
        for tenant_id in await self._metadata.tend_jobs(self._queue, list(self._running)):
            self.wake(tenant_id)
