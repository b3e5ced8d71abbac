"""Commits writes, then shows them in the index, and only then lets them be acknowledged."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple
from weakref import WeakValueDictionary

from serve_app.crypto.vault import Vault
from serve_app.errors import RetentiveError
from serve_app.kit.batching import Batcher
from serve_app.kit.pacing import paced
from serve_app.kit.times import now_us
from serve_app.memories.records import Reach, Scope, partition_of
from serve_app.memories.repository import MemoryRepository
from serve_app.memories.rows import BankChange, EventType
from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache
from serve_app.shard.draft import Draft, Step, event_row
from serve_app.shard.identity import bank_id_of
from serve_app.shard.leases import LeaseKeeper
from serve_app.shard.messages import Add, Remove

MAX_GROUP = 128
MAX_SHARED_STEPS = 16
"""A larger write commits on a connection of its own, so that small ones do not wait behind it."""
_EVENT_TYPES: dict[type, EventType] = {Add: "ADD", Remove: "DELETE"}

Commit = Callable[[list[BankChange]], Awaitable[None]]


class NotCommitted(Exception):
    """Raised by a `Commit` that was never attempted, which leaves the banks as they are."""


class Job(NamedTuple):
    """One request's steps, which happen together or not at all."""

    steps: list[Step]
    started_at: float


class Writer:
    def __init__(
        self,
        cache: BankCache,
        repository: MemoryRepository,
        leases: LeaseKeeper,
        vault: Vault,
        encoder_id: str,
    ) -> None:
        self._cache = cache
        self._repository = repository
        self._leases = leases
        self._vault = vault
        self._encoder_id = encoder_id
        self._gates: WeakValueDictionary[Scope, asyncio.Lock] = WeakValueDictionary()
        self._by_bank: Batcher[Bank, Job, None] = Batcher(self._write_group, MAX_GROUP)
        self._statements: Batcher[None, list[BankChange], None] = Batcher(self._commit_group, MAX_GROUP)

    async def write(self, job: Job) -> None:
        bank = job.steps[0].bank
        if len(job.steps) <= MAX_SHARED_STEPS and all(step.bank is bank for step in job.steps):
            await self._by_bank.submit(bank, job)
        else:
            await self.write_through(job, self._repository.commit)

    async def write_through(self, job: Job, commit: Commit) -> None:
        [refusal] = await self._transact([job], commit)
        if refusal:
            raise refusal

    async def purge(self, reach: Reach) -> int:
        """Erase a user's banks and their keys, without loading them."""
        started_at = time.perf_counter()
        assert reach.user_id is not None
        partition = partition_of(reach.tenant_id, reach.user_id)
        epoch = self._leases.epoch_of(partition)
        for scope in filter(reach.covers, self._cache.scopes_in_doubt()):
            await self._cache.resolve_doubt(scope)
        scopes = await self._repository.banks_of_user(reach)
        changes, erased = [], 0
        async with self._hold(scopes):
            for scope in scopes:
                bank_id = bank_id_of(self._vault, scope)
                version, size = await self._repository.version_and_size(bank_id)
                if version:
                    change = BankChange.of(bank_id, scope, epoch, version, max(now_us(), version + 1))
                    change.purge, change.events = True, [event_row("DELETE", [], started_at)]
                    changes.append(change)
                    erased += size
            await self._commit(changes, self._repository.commit)
            for scope in scopes:
                self._cache.discard(scope)
        return erased

    async def _write_group(self, _: Bank, jobs: list[Job]) -> Sequence[Exception | None]:
        return await self._transact(jobs, lambda changes: self._statements.submit(None, changes))

    async def _commit_group(self, _: None, groups: list[list[BankChange]]) -> list[None]:
        if changes := [change for group in groups for change in group]:
            await self._repository.commit(changes)
        return [None] * len(groups)

    async def _transact(self, jobs: list[Job], commit: Commit) -> list[RetentiveError | None]:
        """Commit the jobs that can be done, and return why each other one was refused."""
        banks = {step.bank for job in jobs for step in job.steps}
        async with self._hold({bank.scope for bank in banks}):
            for bank in banks:
                self._cache.confirm(bank)
            drafts = {bank: Draft(bank) for bank in banks}
            refusals = [await _plan(job, drafts) for job in jobs]
            changed = list(filter(None, drafts.values()))
            await self._commit([await draft.seal(self._encoder_id) async for draft in paced(changed)], commit)
            try:
                async for draft in paced(changed):
                    await draft.apply()
                    if draft.bank.discarded:
                        # A copy loaded in its place may predate this write.
                        self._cache.discard(draft.bank.scope)
            except BaseException:
                # Postgres has the write, so a reload will show it.
                for bank in banks:
                    self._cache.discard(bank.scope)
                raise
        return refusals

    async def _commit(self, changes: list[BankChange], commit: Commit) -> None:
        try:
            await commit(changes)
        except NotCommitted:
            raise
        except BaseException:
            self._cache.doubt(changes)
            raise

    @asynccontextmanager
    async def _hold(self, scopes: Iterable[Scope]) -> AsyncIterator[None]:
        """One writer per bank. Taken in sorted order, so that two batches cannot deadlock."""
        async with AsyncExitStack() as held:
            for scope in sorted(scopes):
                await held.enter_async_context(self._gates.setdefault(scope, asyncio.Lock()))
            yield


async def _plan(job: Job, drafts: dict[Bank, Draft]) -> RetentiveError | None:
    try:
        for step in job.steps:
            drafts[step.bank].check(step)
    except RetentiveError as refusal:
        return refusal
    touched: defaultdict[tuple[Bank, EventType], list[str]] = defaultdict(list)
    async for step in paced(job.steps):
        drafts[step.bank].take(step)
        if event_type := _EVENT_TYPES.get(type(step.change)):
            touched[step.bank, event_type].append(step.memory_id)
    for (bank, event_type), memory_ids in touched.items():
        drafts[bank].events.append(event_row(event_type, memory_ids, job.started_at))
    return None
