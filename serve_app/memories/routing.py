"""Takes a request to the shard that owns its partition, waiting briefly while none does."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from random import randrange
from typing import TypeVar

from serve_app.desk.view import ClusterView
from serve_app.errors import TryAgain
from serve_app.kit.origin import timed
from serve_app.kit.tasks import spawn
from serve_app.link.address import LinkAddress
from serve_app.link.client import SHARD_DOWN, LinkLost, Links
from serve_app.messages.banks import BankRef, BankRequest, Message, Read, Request
from serve_app.messages.code import CodeRequest
from serve_app.records.memory import PARTITIONS, Reach

Reply = TypeVar("Reply")

PATIENCE_S = 10.0
"""Enough for a dead shard's leases to lapse and be taken over."""
MAX_FRESH_STARTS = 3
"""A request that a shard had long in hand, say for want of an encoder, may wait again if its partition moves again."""
MAX_PAUSE_S = 0.2
HANG_UP_INTERVAL_S = 1.0


class ShardRouter:
    def __init__(self, view: ClusterView, links: Links) -> None:
        self._view = view
        self.links = links

    def start(self) -> None:
        self._hanging_up = spawn(self._hang_up_on_departed())

    def stop(self) -> None:
        self._hanging_up.cancel()
        self.links.keep_only(set())

    def owner_of(self, partition: int) -> LinkAddress:
        if owner := self._view.owners.get(partition):
            return owner
        raise TryAgain(SHARD_DOWN)

    def count_owners(self, banks: list[BankRef]) -> int:
        return len(set(map(self._view.owners.get, {ref.partition for ref in banks})))

    async def call(self, partition: int, request: Request | CodeRequest, reply_type: type[Reply]) -> Reply:
        return await self.persist(lambda: self._send(self.owner_of(partition), request, reply_type))

    async def ask_any(self, request: Read, reply_type: type[Reply], near: Reach | None = None) -> Reply:
        """The first to be asked is the shard of `near`'s user, which may have the answer in memory."""
        first = [near.scope().partition] if near and near.user_id is not None else []
        return await self.persist(
            lambda: self._send(self.owner_of(first.pop() if first else randrange(PARTITIONS)), request, reply_type)
        )

    async def scatter(
        self, banks: list[BankRef], request_for: Callable[[list[BankRef]], BankRequest], reply_type: type[Reply]
    ) -> list[Reply]:
        """Ask each shard about its share of `banks`. Only the shares that were turned away are sent again."""
        waiting, replies = list(banks), []

        async def attempt() -> None:
            shares: defaultdict[LinkAddress, list[BankRef]] = defaultdict(list)
            for ref in waiting:
                shares[self.owner_of(ref.partition)].append(ref)
            calls = (self._send(shard, request_for(share), reply_type) for shard, share in shares.items())
            outcomes = await asyncio.gather(*calls, return_exceptions=True)
            waiting.clear()
            for share, outcome in zip(shares.values(), outcomes, strict=True):
                if isinstance(outcome, TryAgain):
                    waiting.extend(share)
                elif isinstance(outcome, BaseException):
                    raise outcome
                else:
                    replies.append(outcome)
            if waiting:
                raise TryAgain(SHARD_DOWN)

        await self.persist(attempt)
        return replies

    async def _send(self, shard: LinkAddress, request: Message | CodeRequest, reply_type: type[Reply]) -> Reply:
        try:
            return await (await self.links.to(shard)).call(request, reply_type)
        except LinkLost:
            if isinstance(request, Read):
                raise TryAgain(SHARD_DOWN) from None
            raise

    async def persist(self, attempt: Callable[[], Awaitable[Reply]]) -> Reply:
        """Repeat `attempt` while it is sure to have changed nothing."""
        deadline, pause_s, fresh_starts = None, 0.0, 0
        while True:
            began_at = time.monotonic()
            try:
                return await timed("link", attempt())
            except TryAgain:
                if time.monotonic() - began_at > PATIENCE_S and fresh_starts < MAX_FRESH_STARTS:
                    deadline, fresh_starts = None, fresh_starts + 1
                deadline = deadline or time.monotonic() + PATIENCE_S
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(pause_s)
            await self._view.refresh()
            pause_s = min(MAX_PAUSE_S, 2 * pause_s + 0.01)

    async def require_all_partitions(self) -> None:
        await self._view.ensure_fresh()
        if len(self._view.owners) < PARTITIONS:
            raise TryAgain("Some memories have no shard yet; try again shortly.")
        for shard in set(self._view.owners.values()):
            await self.links.to(shard)

    async def _hang_up_on_departed(self) -> None:
        while True:
            # A shard that leaves in good order gets this long to finish what it has in hand.
            recent = self._view.shards
            await asyncio.sleep(HANG_UP_INTERVAL_S)
            self.links.keep_only(recent | self._view.shards)
