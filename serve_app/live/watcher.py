"""One open socket: what it watches, and what it has yet to be sent."""

import asyncio
from collections import deque

from serve_app.records.callers import Caller

MAX_UNSENT_CHARS = 2**20
POLICY_VIOLATION, TRY_LATER = 1008, 1013


class Watcher:
    def __init__(self, caller: Caller, authorization: str) -> None:
        self.caller = caller
        self.authorization = authorization
        self.names: set[str] = set()
        self.dropped: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        """The code to close with."""
        self._unsent: deque[str] = deque()
        self._unsent_chars = 0
        self._has_unsent = asyncio.Event()

    def push(self, message: str) -> None:
        if self._unsent_chars > MAX_UNSENT_CHARS:
            self.drop(TRY_LATER)
        elif not self.dropped.done():
            self._unsent.append(message)
            self._unsent_chars += len(message)
            self._has_unsent.set()

    def drop(self, code: int) -> None:
        self._unsent.clear()
        if not self.dropped.done():
            self.dropped.set_result(code)

    async def next_message(self) -> str:
        while not self._unsent:
            self._has_unsent.clear()
            await self._has_unsent.wait()
        self._unsent_chars -= len(self._unsent[0])
        return self._unsent.popleft()
