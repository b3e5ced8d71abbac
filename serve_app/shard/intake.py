"""Lets a write through to the writer, unless its shard is leaving or its ingress has gone while it was being staged."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from serve_app.errors import TryAgain
from serve_app.link.server import Hangup
from serve_app.messages.banks import Write
from serve_app.shard.staging import Stager
from serve_app.shard.steps import Job

GIVEN_UP = "The write was given up; try again."


class Intake:
    def __init__(self, stager: Stager) -> None:
        self._stager = stager
        self._staging: set[asyncio.Timeout] = set()

    @asynccontextmanager
    async def admit(self, write: Write, hangup: Hangup) -> AsyncIterator[Job]:
        async with AsyncExitStack() as staged:
            self._staging.add(limit := asyncio.timeout(None))
            try:
                async with limit:
                    job = await staged.enter_async_context(self._stager.stage(write))
            except TimeoutError:
                raise TryAgain(GIVEN_UP) from None
            finally:
                self._staging.discard(limit)
            if hangup.done():
                # Its client has been refused, and may since have sent it again and deleted what it stored.
                raise TryAgain(GIVEN_UP)
            yield job

    def turn_away(self) -> None:
        """Writes that wait for a bank or an encoder have changed nothing, so the next owner can have them."""
        while self._staging:
            self._staging.pop().reschedule(0)
