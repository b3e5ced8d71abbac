"""The ingress's connections to adapter replicas.

A Serve handle call costs more than all the rest of a chat. So one such call is held open as a seat, and many chats
share the seat's own link. Serve routes, counts and drains seats as it would any request, and so scales by load.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from types import NoneType

from serve_app.errors import Unavailable
from serve_app.gateway.calls import AdapterCall, Claim, Invitation
from serve_app.kit.faults import reportable
from serve_app.kit.tasks import SingleFlight, spawn
from serve_app.link.client import Links, Reply
from serve_app.link.streams import OnText, StreamLink

CALLS_PER_SEAT = 32
SEAT_LIFE_S = 30.0
"""It then takes no new call, so that load moves to new replicas and old ones can leave."""
KEEP_WARM_S = 600.0
START_TIMEOUT_S = 60.0

Attend = Callable[[], AsyncGenerator[Invitation]]
"""Yields once, and ends when the seat's connection has closed."""


@dataclass(eq=False, slots=True)
class _Seat:
    link: StreamLink
    calls: int = 0


class Seats:
    def __init__(self, attend: Attend, links: Links) -> None:
        self._attend = attend
        self._links = links
        self._open: list[_Seat] = []
        self._opening: SingleFlight[None, None] = SingleFlight()
        self._holders: set[asyncio.Task[None]] = set()
        self._used_at = 0.0

    async def call(self, request: AdapterCall, reply_type: type[Reply], on_text: OnText | None = None) -> Reply:
        self._used_at = time.monotonic()
        while not (seat := next((seat for seat in self._open if _has_room(seat)), None)):
            await self._opening.join(None, self._open_one)
        seat.calls += 1
        try:
            return await seat.link.stream(request, reply_type, on_text)
        finally:
            seat.calls -= 1
            if not seat.calls and seat not in self._open:
                seat.link.close()

    def stop(self) -> None:
        self._opening.cancel_all()
        for holder in self._holders:
            holder.cancel()

    async def _open_one(self) -> None:
        seated: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        holder = spawn(self._hold(seated))
        self._holders.add(holder)
        holder.add_done_callback(self._holders.discard)
        await asyncio.wait([seated, holder], timeout=START_TIMEOUT_S, return_when=asyncio.FIRST_COMPLETED)
        if seated.done():
            return
        if holder.done() and (error := holder.exception()):
            raise reportable(error)
        holder.cancel()
        raise Unavailable("The gateway's adapter is still starting; try again shortly.")

    async def _hold(self, seated: asyncio.Future[None]) -> None:
        async with aclosing(self._attend()) as attendance:
            async for address, token in attendance:
                seat = _Seat(await self._links.dial(address, StreamLink))
                try:
                    await seat.link.call(Claim(token), NoneType)
                    await self._offer(seat, seated)
                    if seat.calls:
                        await asyncio.wait([seat.link.closed])
                finally:
                    seat.link.close()

    async def _offer(self, seat: _Seat, seated: asyncio.Future[None]) -> None:
        self._open.append(seat)
        try:
            seated.set_result(None)
            await asyncio.wait([seat.link.closed], timeout=SEAT_LIFE_S)
            if self._open == [seat] and seat.link.is_open() and time.monotonic() - self._used_at < KEEP_WARM_S:
                # Its successor comes first, so that no chat waits for a handle call.
                await asyncio.wait([self._opening.start(None, self._open_one)], timeout=1)
        finally:
            self._open.remove(seat)


def _has_room(seat: _Seat) -> bool:
    return seat.calls < CALLS_PER_SEAT and seat.link.is_open()
