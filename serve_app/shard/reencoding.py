"""After a change of model, gives every memory in the shard's partitions a new vector."""

import asyncio
import time
from itertools import islice

from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.kit.faults import logger, reportable
from serve_app.leases import LeaseKeeper
from serve_app.records.memory import Scope
from serve_app.records.repository import MemoryRepository
from serve_app.shard.cache import BankCache
from serve_app.shard.steps import Job, Reencode, Step
from serve_app.shard.writer import Writer

MEMORIES_PER_COMMIT = 128
RETRY_S = 2.0
REPORT_INTERVAL_S = 10


class Reencoder:
    def __init__(
        self,
        cache: BankCache,
        writer: Writer,
        encoder: EncodingDispatcher,
        repository: MemoryRepository,
        leases: LeaseKeeper,
    ) -> None:
        self._cache = cache
        self._writer = writer
        self._encoder = encoder
        self._repository = repository
        self._leases = leases
        self._due = asyncio.Event()
        self._waiting = 0
        self._report_at = 0.0

    def wake(self) -> None:
        self._due.set()

    async def run(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            try:
                await self._sweep()
            except Exception as error:
                reportable(error)
                await asyncio.sleep(RETRY_S)
                self._due.set()

    async def _sweep(self) -> None:
        scopes = await self._repository.banks_not_encoded_by(self._encoder.encoder_id, list(self._leases.epochs))
        self._waiting = sum(scopes.values())
        for scope, size in scopes.items():
            self._waiting -= size
            await self._reencode(scope)
        if scopes:
            logger.info("Re-encoding: finished")

    async def _reencode(self, scope: Scope) -> None:
        bank = await self._cache.acquire(scope)
        try:
            while memories := list(filter(None, map(bank.index.get, islice(bank.outdated, MEMORIES_PER_COMMIT)))):
                self._report(self._waiting + len(bank.outdated))
                encoded = await self._encoder.bulk([memory.text for memory in memories])
                steps = [
                    Step(bank, memory.id, Reencode(memory.text), passages)
                    for memory, passages in zip(memories, encoded, strict=True)
                ]
                await self._writer.write(Job(steps, None, time.perf_counter()))
        finally:
            self._cache.release(bank)

    def _report(self, remaining: int) -> None:
        if time.monotonic() >= self._report_at:
            self._report_at = time.monotonic() + REPORT_INTERVAL_S
            logger.info("Re-encoding: %d memories to go on this shard", remaining)
