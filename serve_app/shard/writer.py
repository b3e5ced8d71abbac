"""Commits writes, then shows them in the index, and only then lets them be acknowledged."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

from serve_app.crypto.vault import Vault
from serve_app.errors import QuotaExceeded, RetentiveError
from serve_app.kit.batching import Batcher
from serve_app.kit.pacing import paced
from serve_app.kit.times import now_us
from serve_app.leases import LeaseKeeper
from serve_app.messages.banks import Purge
from serve_app.records.changes import Done
from serve_app.records.envelope import Envelope
from serve_app.records.identity import bank_id_of
from serve_app.records.memory import Scope, partition_of
from serve_app.records.repository import MemoryRepository
from serve_app.records.rows import BankChange, StoredBank
from serve_app.shard.bank import Bank
from serve_app.shard.cache import BankCache
from serve_app.shard.draft import Draft
from serve_app.shard.purging import purge_of
from serve_app.shard.rekeying import renew_unstored_keys
from serve_app.shard.steps import Discard, Job, Merge, event_row
from serve_app.shard.tenant_watch import TenantWatch

MAX_GROUP = 128
MAX_SHARED_STEPS = 16
"""A larger write commits on a connection of its own, so that small ones do not wait behind it."""
PURGED_USERS_PER_COMMIT = 200

Item = TypeVar("Item")
Result = TypeVar("Result")
Outcome = list[Done] | RetentiveError
Commit = Callable[[list[BankChange], list[Outcome]], Awaitable[None]]


class NotCommitted(Exception):
    """Raised by a `Commit` that was never attempted, which leaves the banks as they are."""


class Writer:
    def __init__(
        self,
        cache: BankCache,
        repository: MemoryRepository,
        leases: LeaseKeeper,
        vault: Vault,
        encoder_id: str,
        on_erasure: Callable[[set[Scope]], None],
        tenants: TenantWatch,
    ) -> None:
        """`on_erasure` is told of banks that are gone, or may be, with all that hangs from them."""
        self._on_erasure = on_erasure
        self._tenants = tenants
        self._cache = cache
        self._repository = repository
        self._leases = leases
        self._vault = vault
        self._encoder_id = encoder_id
        self._gates: WeakValueDictionary[Scope, asyncio.Lock] = WeakValueDictionary()
        self._by_bank: Batcher[Bank, Job, list[Done]] = Batcher(self._write_group, MAX_GROUP)
        self._statements: Batcher[int | None, list[BankChange], None] = Batcher(self._commit_group, MAX_GROUP)

    async def write(self, job: Job) -> list[Done]:
        bank = job.steps[0].bank
        if len(job.steps) <= MAX_SHARED_STEPS and all(step.bank is bank for step in job.steps):
            return await self._by_bank.submit(bank, job)
        return await self.write_through(job, lambda changes, _: self._repository.commit(changes))

    async def write_through(self, job: Job, commit: Commit) -> list[Done]:
        [outcome] = await self._transact([job], commit)
        if isinstance(outcome, RetentiveError):
            raise outcome
        return outcome

    def is_writing(self, scope: Scope) -> bool:
        return (gate := self._gates.get(scope)) is not None and gate.locked()

    async def stored_bank(self, scope: Scope, *, create: bool) -> StoredBank:
        """For what is sealed under a bank's key and erased with it, without loading its memories."""
        bank_id = bank_id_of(self._vault, scope)
        async with self._hold([scope]):
            await self._cache.resolve_doubt(scope)
            stored = await self._repository.read_bank(scope.tenant_id, bank_id)
            if create and not stored.version:
                change = BankChange.of(bank_id, scope, self._leases.epoch_of(scope.partition), 0, now_us())
                tenant = self._vault.tenant_sealer(scope.tenant_id, stored.wrapped_tenant_key)
                change.wrapped_key = stored.wrapped_key = Envelope(tenant, bank_id, None).wrapped_key
                change.encoder = self._encoder_id
                await self._commit([change], self._repository.commit([change]))
                # An empty copy in memory has made up another key.
                self._cache.discard(scope)
        return stored

    async def purge(self, request: Purge) -> int:
        started_at, erased = time.perf_counter(), 0
        for start in range(0, len(request.user_ids), PURGED_USERS_PER_COMMIT):
            erased += await self._purge(request, request.user_ids[start : start + PURGED_USERS_PER_COMMIT], started_at)
        return erased

    async def _purge(self, request: Purge, user_ids: list[str], started_at: float) -> int:
        reach = request.reach
        epochs = {user_id: self._leases.epoch_of(partition_of(reach.tenant_id, user_id)) for user_id in user_ids}
        for scope in self._cache.scopes_in_doubt():
            if reach.covers(scope) and scope.user_id in epochs:
                await self._cache.resolve_doubt(scope)
        scopes = await self._repository.banks_of_users(reach, user_ids)
        banks = {bank_id_of(self._vault, scope): scope for scope in scopes}
        changes = []
        async with self._hold(scopes):
            for bank_id, version, size in await self._repository.versions_and_sizes(list(banks)):
                scope = banks[bank_id]
                changes.append(
                    purge_of(bank_id, scope, epochs[scope.user_id], version, size, traceless=request.traceless)
                )
            if changes:
                changes[0].events = [event_row(request.cause, changes[0], [], started_at)]
                try:
                    await self._commit(changes, self._repository.commit(changes))
                finally:
                    if request.traceless:
                        self._on_erasure(set(scopes))
            for scope in scopes:
                self._cache.discard(scope)
        return -sum(change.growth for change in changes)

    async def _write_group(self, _: Bank, jobs: list[Job]) -> Sequence[Outcome]:
        return await _together_or_singly(jobs, lambda some: self._transact(some, self._share_commit))

    def _share_commit(self, changes: list[BankChange], _: list[Outcome]) -> Awaitable[None]:
        """A tenant with a quota has a lane of its own, so that its refusals and its lock hold up no other."""
        return self._statements.submit(changes[0].tenant_id if changes and changes[0].has_quota else None, changes)

    async def _commit_group(self, _: int | None, groups: list[list[BankChange]]) -> Sequence[RetentiveError | None]:
        return await _together_or_singly(groups, self._commit_all)

    async def _commit_all(self, groups: list[list[BankChange]]) -> list[None]:
        if changes := [change for group in groups for change in group]:
            await self._repository.commit(changes)
        return [None] * len(groups)

    async def _transact(self, jobs: list[Job], commit: Commit) -> list[Outcome]:
        """Commit the jobs that can be done, and return why each other one was refused."""
        banks = {step.bank for job in jobs for step in job.steps}
        async with self._hold({bank.scope for bank in banks}):
            await renew_unstored_keys(banks, self._repository, self._vault)
            self._cache.confirm(*banks)
            drafts = {bank: Draft(bank) for bank in banks}
            outcomes = [await _plan(job, drafts) for job in jobs]
            changed = list(filter(None, drafts.values()))
            changes = [await draft.seal(self._encoder_id) async for draft in paced(changed)]
            for change in changes:
                change.has_quota = change.tenant_id in self._tenants.with_quota
            await self._commit(changes, commit(changes, outcomes))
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
        return outcomes

    async def _commit(self, changes: list[BankChange], committing: Awaitable[None]) -> None:
        try:
            await committing
        except (NotCommitted, QuotaExceeded):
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


async def _together_or_singly(
    items: list[Item], run: Callable[[list[Item]], Awaitable[Sequence[Result]]]
) -> Sequence[Result | RetentiveError]:
    """If a quota refuses them as a group, those that fit or add nothing still go through."""
    try:
        return await run(items)
    except QuotaExceeded as refusal:
        if len(items) == 1:
            return [refusal]
    results: list[Result | RetentiveError] = []
    for item in items:
        try:
            results += await run([item])
        except RetentiveError as error:
            results.append(error)
    return results


async def _plan(job: Job, drafts: dict[Bank, Draft]) -> Outcome:
    try:
        async for step in paced(job.steps):
            drafts[step.bank].check(step)
    except RetentiveError as refusal:
        return refusal
    done = [drafts[step.bank].take(step) async for step in paced(job.steps)]
    changed = [step for step, each in zip(job.steps, done, strict=True) if each.effect != "unchanged"]
    if job.cause and changed:
        # A sweep may touch millions, which the event would have to hold in one row.
        memory_ids = [step.memory_id for step in changed if not isinstance(step.change, Discard | Merge)]
        drafts[changed[0].bank].events.append(event_row(job.cause, changed[0].bank, memory_ids, job.started_at))
    return done
