"""A shard's part in a write over several shards: stage, hold, then finish as the coordinator says."""

import asyncio
from typing import Any

from serve_app.errors import RetentiveError, TryAgain, Unavailable
from serve_app.kit.origin import for_this_request
from serve_app.kit.tasks import spawn
from serve_app.link.server import Hangup
from serve_app.messages.banks import Write
from serve_app.records.changes import Done, reply_of
from serve_app.records.rows import BankChange
from serve_app.shard.intake import GIVEN_UP
from serve_app.shard.staging import Stager
from serve_app.shard.writer import NotCommitted, Outcome, Writer

STAGED_TIMEOUT_S = 1800
"""Long, since the other shards may still be encoding, and nothing is locked."""
HELD_TIMEOUT_S = 30

Held = tuple[list[Done], list[BankChange]]


class _Transaction:
    def __init__(self, stager: Stager, writer: Writer, write: Write, hangup: Hangup) -> None:
        new_future = asyncio.get_running_loop().create_future
        self.staged: asyncio.Future[None] = new_future()
        self.hold_asked: asyncio.Future[None] = new_future()
        self.held: asyncio.Future[Held] = new_future()
        self.verdict: asyncio.Future[bool | None] = new_future()
        self._hangup = hangup
        self.task = spawn(for_this_request(self._run(stager, writer, write)))

    async def reach(self, stage: asyncio.Future[Any]) -> None:
        await asyncio.wait([stage, self.task], return_when=asyncio.FIRST_COMPLETED)
        if not stage.done():
            raise self.task.exception() or TryAgain(GIVEN_UP)

    async def _run(self, stager: Stager, writer: Writer, write: Write) -> None:
        async with stager.stage(write) as job:
            self.staged.set_result(None)
            await self._wait(self.hold_asked, STAGED_TIMEOUT_S)
            if not self.hold_asked.done():
                return

            async def await_commit(rows: list[BankChange], outcomes: list[Outcome]) -> None:
                [outcome] = outcomes
                if isinstance(outcome, RetentiveError):
                    return
                self.held.set_result((reply_of(outcome, write.echo), rows))
                await self._wait(self.verdict, HELD_TIMEOUT_S)
                committed = self.verdict.result() if self.verdict.done() else None
                if committed is None:
                    raise Unavailable("The write's outcome is unknown; send it again.")
                if not committed:
                    raise NotCommitted

            try:
                await writer.write_through(job, await_commit)
            except NotCommitted:
                return

    async def _wait(self, signal: asyncio.Future[Any], timeout_s: float) -> None:
        await asyncio.wait([signal, self.verdict, self._hangup], timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)


class Participant:
    def __init__(self, stager: Stager, writer: Writer) -> None:
        self._stager = stager
        self._writer = writer
        self._transactions: dict[str, _Transaction] = {}

    def is_busy(self) -> bool:
        return bool(self._transactions)

    async def stage(self, name: str, write: Write, hangup: Hangup) -> None:
        transaction = self._transactions[name] = _Transaction(self._stager, self._writer, write, hangup)
        transaction.task.add_done_callback(lambda _: self._transactions.pop(name))
        await transaction.reach(transaction.staged)

    async def hold(self, name: str) -> Held:
        transaction = self._transactions.get(name)
        if transaction is None:
            raise TryAgain(GIVEN_UP)
        transaction.hold_asked.set_result(None)
        await transaction.reach(transaction.held)
        return transaction.held.result()

    async def finish(self, name: str, committed: bool | None) -> None:
        """Returns once the banks show the write, or have been dropped for reloading."""
        if transaction := self._transactions.get(name):
            transaction.verdict.set_result(committed)
            await asyncio.wait([transaction.task])
