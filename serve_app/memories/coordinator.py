"""Makes a list of changes all or nothing, however many shards it touches."""

import asyncio
import secrets
from collections import defaultdict
from functools import partial
from types import NoneType

from msgspec.structs import replace

from serve_app.desk.interface import Metadata
from serve_app.errors import QuotaExceeded, TryAgain, Unavailable
from serve_app.kit.origin import for_this_request, timed
from serve_app.kit.tasks import spawn
from serve_app.link.address import LinkAddress
from serve_app.link.client import SHARD_DOWN, Link, LinkLost
from serve_app.memories.routing import ShardRouter
from serve_app.messages.banks import Finish, Hold, Stage, Write
from serve_app.records.changes import Done
from serve_app.records.rows import BankChange

COMMIT_TIMEOUT_S = 5.0
COMMIT_TIMEOUT_PER_ROW_S = 0.025
"""The banks take no other write meanwhile, and a Metadata replica that is cut off never answers."""


class WriteCoordinator:
    def __init__(self, router: ShardRouter, metadata: Metadata) -> None:
        self._router = router
        self._metadata = metadata

    async def write(self, write: Write) -> list[Done]:
        return await self._router.persist(partial(self._attempt, write))

    async def _attempt(self, write: Write) -> list[Done]:
        changes = write.changes
        places: defaultdict[LinkAddress, list[int]] = defaultdict(list)
        for place, change in enumerate(changes):
            places[self._router.owner_of(change.scope.partition)].append(place)
        # Every coordinator takes the shards in this order, so that two batches cannot deadlock.
        shards = sorted(places, key=lambda shard: shard.id)
        links = [await self._router.links.to(shard) for shard in shards]
        if len(links) == 1:
            return await links[0].call(write, list[Done])
        parts = {
            link: replace(write, changes=[changes[place] for place in places[shard]])
            for link, shard in zip(links, shards, strict=True)
        }
        # Shielded: a client's disconnect must not leave banks held.
        done = await asyncio.shield(spawn(for_this_request(self._write_across(parts))))
        by_place = dict(zip((place for shard in shards for place in places[shard]), done, strict=True))
        return [by_place[place] for place in range(len(changes))]

    async def _write_across(self, parts: dict[Link, Write]) -> list[Done]:
        name = secrets.token_hex(12)
        committed: bool | None = False
        try:
            done, rows = await _prepare(name, parts)
            committed = None
            await timed("commit", self._commit(rows))
            committed = True
        except QuotaExceeded:
            committed = False
            raise
        finally:
            finishing = (link.call(Finish(name, committed), NoneType) for link in parts)
            failures = await asyncio.gather(*finishing, return_exceptions=True)
        if any(failures):
            # Durable, but a shard may not show it yet, so it cannot be acknowledged.
            raise LinkLost(SHARD_DOWN)
        return done

    async def _commit(self, rows: list[BankChange]) -> None:
        count = sum(len(bank.puts) + len(bank.edits) + len(bank.removals) for bank in rows)
        try:
            async with asyncio.timeout(COMMIT_TIMEOUT_S + COMMIT_TIMEOUT_PER_ROW_S * count):
                await self._metadata.commit(rows)
        except TimeoutError:
            raise Unavailable("The write's outcome is unknown; send it again.") from None


async def _prepare(name: str, parts: dict[Link, Write]) -> tuple[list[Done], list[BankChange]]:
    done: list[Done] = []
    rows: list[BankChange] = []
    try:
        await asyncio.gather(*(link.call(Stage(name, write), NoneType) for link, write in parts.items()))
        for link in parts:
            held, held_rows = await link.call(Hold(name), tuple[list[Done], list[BankChange]])
            done += held
            rows += held_rows
    except LinkLost:
        raise TryAgain(SHARD_DOWN) from None
    return done, rows
