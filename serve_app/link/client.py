"""The ingress's end of the link: one long-lived connection to each shard, and any that a caller dials."""

import asyncio
import itertools
from typing import TypeVar

import msgspec

from serve_app.crypto.certificates import PEER_NAME, tls_context
from serve_app.errors import TryAgain, Unavailable
from serve_app.kit.tasks import SingleFlight
from serve_app.link.address import LinkAddress
from serve_app.link.frames import FAILURE, WHOLE, FrameProtocol, error_from

Reply = TypeVar("Reply")
Dialled = TypeVar("Dialled", bound="Link")
CONNECT_TIMEOUT_S = 2.0
SHARD_DOWN = "The shard that holds these memories is not answering; try again shortly."


class LinkLost(Unavailable):
    """The request was sent, and whether it took effect is unknown."""


class Link(FrameProtocol):
    peer_down = SHARD_DOWN
    takes: tuple[int, ...] = (WHOLE, FAILURE)

    def __init__(self) -> None:
        super().__init__()
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[bytearray]] = {}

    async def call(self, request: object, reply_type: type[Reply]) -> Reply:
        return await self._call(next(self._numbers), request, reply_type)

    async def _call(self, number: int, request: object, reply_type: type[Reply]) -> Reply:
        if not self.is_open():
            raise TryAgain(self.peer_down)
        self._waiting[number] = reply = asyncio.get_running_loop().create_future()
        try:
            self.ask(number, request)
            return msgspec.json.decode(await reply, type=reply_type)
        finally:
            del self._waiting[number]

    def frame_received(self, call: int, kind: int, body: bytearray) -> None:
        reply = self._waiting.get(call)
        if reply is None or reply.done():
            return
        if kind == FAILURE:
            reply.set_exception(error_from(body))
        else:
            reply.set_result(body)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(LinkLost(self.peer_down))


class Links:
    def __init__(self, authority: bytes, node_id: str) -> None:
        self._tls = tls_context(authority, server=False)
        self._node_id = node_id
        self._links: dict[LinkAddress, Link] = {}
        self._dialling: SingleFlight[LinkAddress, Link] = SingleFlight()

    async def to(self, shard: LinkAddress) -> Link:
        link = self._links.get(shard)
        if link and link.is_open():
            return link
        return await self._dialling.join(shard, lambda: self._dial(shard))

    def keep_only(self, shards: set[LinkAddress]) -> None:
        """Hang up on the others, which ends the calls that wait on a frozen or cut-off shard."""
        for shard in self._links.keys() - shards:
            self._links.pop(shard).close()

    async def dial(self, peer: LinkAddress, kind: type[Dialled]) -> Dialled:
        """A connection that the caller owns."""
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                if peer.node_id == self._node_id:
                    _, link = await loop.create_unix_connection(kind, peer.socket_path)
                else:
                    _, link = await loop.create_connection(
                        kind, peer.host, peer.port, ssl=self._tls, server_hostname=PEER_NAME
                    )
        except OSError:
            raise TryAgain(kind.peer_down) from None
        return link

    async def _dial(self, shard: LinkAddress) -> Link:
        self._links[shard] = link = await self.dial(shard, Link)
        return link
