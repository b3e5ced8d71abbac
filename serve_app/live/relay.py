"""Publishes a reply as it is written, in order, and whatever has queued at once."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from serve_app.errors import Unavailable
from serve_app.live.channel import Channel
from serve_app.live.notices import MAX_CHUNK_CHARS, Notice

PAUSE_S = 0.04
"""Postgres commits notifications one at a time, across all replicas."""


class Relay:
    def __init__(self, channel: Channel, about: Notice) -> None:
        self._channel = channel
        self._about = about
        self._queued: list[str] = []
        self._sending: asyncio.Task[None] | None = None

    async def __aenter__(self) -> "Relay":
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        """The last piece is out before the commit's own notice."""
        if self._sending:
            if failure:
                self._sending.cancel()
            await asyncio.wait([self._sending])

    @property
    def has_begun(self) -> bool:
        return self._sending is not None

    def add(self, text: str) -> None:
        self._queued.append(text)
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send(0 if self._sending is None else PAUSE_S))

    async def _send(self, pause_s: float) -> None:
        while self._queued:
            await asyncio.sleep(pause_s)
            text, self._queued, pause_s = "".join(self._queued), [], PAUSE_S
            chunks = (text[start : start + MAX_CHUNK_CHARS] for start in range(0, len(text), MAX_CHUNK_CHARS))
            # The history will have the whole reply.
            with suppress(Unavailable):
                await self._channel.publish([replace(self._about, chunk=chunk) for chunk in chunks])
