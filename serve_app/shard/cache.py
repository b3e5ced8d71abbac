"""The banks that a shard has in memory, bounded by bytes."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable
from functools import partial

from serve_app.errors import TryAgain
from serve_app.kit.faults import logger
from serve_app.kit.tasks import SingleFlight
from serve_app.memories.records import Scope
from serve_app.memories.repository import MemoryRepository
from serve_app.memories.rows import BankChange
from serve_app.settings import Settings
from serve_app.shard.bank import Bank
from serve_app.shard.leases import LeaseKeeper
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
        self._in_doubt: dict[Scope, BankChange] = {}
        self._fences: SingleFlight[Scope, None] = SingleFlight()
        self.ram_bytes = 0
        self.gpu_bytes = 0

    def __contains__(self, scope: Scope) -> bool:
        return scope in self._banks

    async def acquire(self, scope: Scope) -> Bank:
        """The bank, loaded if need be, and safe from eviction until `release`."""
        epoch = self._leases.epoch_of(scope.partition)
        bank = self._banks.get(scope)
        if bank is not None and bank.epoch != epoch:
            self.discard(scope)
            bank = None
        if bank is None:
            bank = await self._loads.join(scope, partial(self._load, scope, epoch))
            self.confirm(bank)
        self._banks.move_to_end(scope)
        bank.users += 1
        return bank

    def release(self, bank: Bank) -> None:
        bank.users -= 1
        if bank.discarded:
            return
        if bank.index.vectors.needs_tidying():
            self._tidying.start(bank, partial(self._tidy, bank))
        self._recount(bank)

    def confirm(self, bank: Bank) -> None:
        """Raise unless `bank` is still the truth."""
        if bank.discarded or self._leases.epoch_of(bank.scope.partition) != bank.epoch:
            raise TryAgain(RELOADING)

    def discard(self, scope: Scope) -> None:
        self._loads_still_good.discard(scope)
        if bank := self._banks.pop(scope, None):
            bank.discarded = True
            self._count(bank, (0, 0))

    def discard_unleased(self) -> None:
        epochs = self._leases.epochs
        for scope in [scope for scope, bank in self._banks.items() if epochs.get(scope.partition) != bank.epoch]:
            self.discard(scope)

    def doubt(self, changes: Iterable[BankChange]) -> None:
        """These may or may not commit. Their banks are fenced, then reloaded, before their next use."""
        for change in changes:
            scope = Scope(change.tenant_id, change.org_id, change.project_id, change.user_id)
            self._in_doubt[scope] = change.without_rows()
            self.discard(scope)

    def scopes_in_doubt(self) -> list[Scope]:
        return list(self._in_doubt)

    async def resolve_doubt(self, scope: Scope) -> None:
        async def fence() -> None:
            while change := self._in_doubt.get(scope):
                await self._repository.fence(change)
                if self._in_doubt[scope] is change:
                    del self._in_doubt[scope]

        if scope in self._in_doubt:
            await self._fences.join(scope, fence)

    async def _load(self, scope: Scope, epoch: int) -> Bank:
        self._loads_still_good.add(scope)
        try:
            await self.resolve_doubt(scope)
            bank = await self._loader.load(scope, epoch, lambda growing: self._evict(*growing.measure()))
            if scope not in self._loads_still_good:
                raise TryAgain(RELOADING)
            if self._over_budget(*bank.measure()):
                logger.warning("Bank %s alone passes the shard's budget, so it may be reloaded often.", bank.id)
            self._banks[scope] = bank
            # Pinned until those who wait for it have run, or another load could evict it unused.
            bank.users += 1
            asyncio.get_running_loop().call_later(HANDOVER_S, self.release, bank)
            return bank
        finally:
            self._loads_still_good.discard(scope)

    async def _tidy(self, bank: Bank) -> None:
        while not bank.discarded and bank.index.vectors.needs_tidying():
            bank.index.vectors.tidy()
            await asyncio.sleep(0)
        if not bank.discarded:
            self._recount(bank)

    def _recount(self, bank: Bank) -> None:
        self._count(bank, bank.measure())
        self._evict(keep=bank)

    def _count(self, bank: Bank, size: tuple[int, int]) -> None:
        self.ram_bytes += size[0] - bank.counted_bytes[0]
        self.gpu_bytes += size[1] - bank.counted_bytes[1]
        bank.counted_bytes = size

    def _over_budget(self, ram_bytes: int, gpu_bytes: int) -> bool:
        return ram_bytes > self._settings.shard_ram_bytes or gpu_bytes > self._settings.shard_gpu_bytes

    def _evict(self, extra_ram: int = 0, extra_gpu: int = 0, keep: Bank | None = None) -> None:
        """Drop idle banks, least recently used first. One that alone is over the budget still serves."""
        while self._over_budget(self.ram_bytes + extra_ram, self.gpu_bytes + extra_gpu):
            idle = next((bank for bank in self._banks.values() if not bank.users and bank is not keep), None)
            if idle is None:
                return
            self.discard(idle.scope)
