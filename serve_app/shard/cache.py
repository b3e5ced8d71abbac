"""The banks that a shard has in memory, bounded by bytes."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable
from functools import partial

from serve_app.errors import TryAgain
from serve_app.kit.faults import logger
from serve_app.kit.origin import timed
from serve_app.kit.tasks import SingleFlight
from serve_app.leases import LeaseKeeper
from serve_app.records.memory import Scope
from serve_app.records.repository import MemoryRepository
from serve_app.records.rows import BankChange
from serve_app.settings import Settings
from serve_app.shard.bank import Bank
from serve_app.shard.disposal import free_in_slices
from serve_app.shard.loader import BankLoader

HANDOVER_S = 0.05
RELOADING = "The memories are being reloaded; try again shortly."


class BankCache:
    def __init__(
        self, settings: Settings, loader: BankLoader, leases: LeaseKeeper, repository: MemoryRepository
    ) -> None:
        self._settings = settings
        self._loader = loader
        self._leases = leases
        self._repository = repository
        self._banks: OrderedDict[Scope, Bank] = OrderedDict()
        self._loads: SingleFlight[Scope, Bank] = SingleFlight()
        self._loads_still_good: set[Scope] = set()
        self._tidying: SingleFlight[Bank, None] = SingleFlight()
        self._in_doubt: dict[Scope, tuple[BankChange, list[str]]] = {}
        self._fences: SingleFlight[Scope, None] = SingleFlight()
        self.ids_taken: set[tuple[Scope, str]] = set()
        """Ids that a bank could not store, because an import had given them to memories in other banks."""
        self.budget_ram_bytes = settings.shard_ram_bytes
        self.ram_bytes = 0
        self.gpu_bytes = 0
        self.loads = self.evictions = 0

    def __contains__(self, scope: Scope) -> bool:
        return scope in self._banks

    def count_banks(self) -> int:
        return len(self._banks)

    async def acquire(self, scope: Scope, *, passing: bool = False) -> Bank:
        """The bank, loaded if need be, and safe from eviction until `release`. A `passing` use evicts no other."""
        partition = scope.partition
        bank = self.pin(scope, partition)
        if bank is None:
            load = partial(self._load, scope, self._leases.epoch_of(partition), passing)
            bank = await timed("load", self._loads.join(scope, load))
            self.confirm(bank)
            bank.users += 1
        if not passing:
            bank.passing = False
            self._banks.move_to_end(scope)
        return bank

    def pin(self, scope: Scope, partition: int) -> Bank | None:
        """The bank if it is in memory, safe from eviction until `release`."""
        bank = self._banks.get(scope)
        if bank is not None and bank.epoch == self._leases.epochs.get(partition):
            bank.users += 1
            return bank
        if bank is not None:
            self.discard(scope)
        return None

    def release(self, *banks: Bank) -> None:
        for bank in banks:
            bank.users -= 1
            if bank.discarded:
                continue
            if bank.passing:
                if not bank.users:
                    self.discard(bank.scope)
            elif bank.counted_version != bank.version:
                bank.counted_version = bank.version
                self._count(bank, bank.measure())
                if bank.index.vectors.needs_tidying():
                    self._tidying.start(bank, partial(self._tidy, bank))
        self._evict(keep=next(reversed(self._banks.values()), None))

    def confirm(self, *banks: Bank) -> None:
        """Raise unless these are still the truth."""
        epochs = self._leases.valid_epochs()
        for bank in banks:
            if bank.discarded or epochs.get(bank.partition) != bank.epoch:
                raise TryAgain(RELOADING)

    def discard(self, scope: Scope) -> None:
        self._loads_still_good.discard(scope)
        if bank := self._banks.pop(scope, None):
            bank.discarded = True
            self._count(bank, (0, 0))
            free_in_slices(bank.index)

    def discard_unleased(self) -> None:
        epochs = self._leases.epochs
        for scope in [scope for scope, bank in self._banks.items() if epochs.get(bank.partition) != bank.epoch]:
            self.discard(scope)

    def scopes(self) -> set[Scope]:
        """Of the banks that are in memory, or on their way there."""
        return {*self._banks, *self._loads_still_good}

    def doubt(self, changes: Iterable[BankChange]) -> None:
        """These may or may not commit. Their banks are fenced, then reloaded, before their next use."""
        for change in changes:
            self._in_doubt[change.scope] = change.without_rows(), [row.id for row in change.puts]
            self.discard(change.scope)

    def scopes_in_doubt(self) -> list[Scope]:
        return list(self._in_doubt)

    async def resolve_doubt(self, scope: Scope) -> None:
        async def fence() -> None:
            while doubt := self._in_doubt.get(scope):
                await self._repository.fence(doubt[0])
                self.ids_taken.update((scope, taken) for taken in await self._repository.held_elsewhere(*doubt))
                if self._in_doubt[scope] is doubt:
                    del self._in_doubt[scope]

        if scope in self._in_doubt:
            await self._fences.join(scope, fence)

    async def _load(self, scope: Scope, epoch: int, passing: bool) -> Bank:
        def make_room(growing: Bank) -> None:
            if not passing:
                self._evict(*growing.measure())

        self._loads_still_good.add(scope)
        try:
            await self.resolve_doubt(scope)
            bank = await self._loader.load(scope, epoch, make_room, self._free_gpu_memory)
            if scope not in self._loads_still_good:
                raise TryAgain(RELOADING)
            self._admit(bank, passing)
            self.loads += 1
            # Pinned until those who wait for it have run, or another load could evict it unused.
            bank.users += 1
            asyncio.get_running_loop().call_later(HANDOVER_S, self.release, bank)
            return bank
        finally:
            self._loads_still_good.discard(scope)

    def _admit(self, bank: Bank, passing: bool) -> None:
        ram_bytes, gpu_bytes = size = bank.measure()
        if self._over_budget(*size):
            logger.warning("Bank %s alone passes the shard's budget, so it may be reloaded often.", bank.id)
        self._banks[bank.scope] = bank
        if passing:
            self._banks.move_to_end(bank.scope, last=False)
            bank.passing = self._over_budget(self.ram_bytes + ram_bytes, self.gpu_bytes + gpu_bytes)
        if not bank.passing:
            self._count(bank, size)

    async def _tidy(self, bank: Bank) -> None:
        while not bank.discarded and bank.index.vectors.needs_tidying():
            await bank.index.vectors.tidy()
            await asyncio.sleep(0)
        if not bank.discarded:
            self._count(bank, bank.measure())
            self._evict(keep=bank)

    def _free_gpu_memory(self) -> bool:
        """For when the device is full within the budget. Each refusal is slow, so an eighth goes at once."""
        held = self.gpu_bytes
        self._evict(extra_gpu=self._settings.shard_gpu_bytes - held * 7 // 8)
        return self.gpu_bytes < held

    def _count(self, bank: Bank, size: tuple[int, int]) -> None:
        self.ram_bytes += size[0] - bank.counted_bytes[0]
        self.gpu_bytes += size[1] - bank.counted_bytes[1]
        bank.counted_bytes = size

    def _over_budget(self, ram_bytes: int, gpu_bytes: int) -> bool:
        return ram_bytes > self.budget_ram_bytes or gpu_bytes > self._settings.shard_gpu_bytes

    def _evict(self, extra_ram: int = 0, extra_gpu: int = 0, keep: Bank | None = None) -> None:
        """Drop idle banks, least recently used first. One that alone is over the budget still serves."""
        while self._over_budget(self.ram_bytes + extra_ram, self.gpu_bytes + extra_gpu):
            idle = next((bank for bank in self._banks.values() if not bank.users and bank is not keep), None)
            if idle is None:
                return
            self.discard(idle.scope)
            self.evictions += 1
