"""The ingress's end of the link: one long-lived connection to each shard."""

import asyncio
import itertools
from typing import TypeVar

import msgspec

from serve_app.crypto.certificates import PEER_NAME, tls_context
from serve_app.errors import TryAgain, Unavailable
from serve_app.kit.tasks import SingleFlight
from serve_app.link.address import ShardAddress
from serve_app.link.frames import FrameProtocol, error_from

Reply = TypeVar("Reply")
CONNECT_TIMEOUT_S = 2.0
SHARD_DOWN = "The shard that holds these memories is not answering; try again shortly."


class LinkLost(Unavailable):
    """The request was sent, and whether it took effect is unknown."""


class Link(FrameProtocol):
    def __init__(self) -> None:
        super().__init__()
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[bytearray]] = {}

    async def call(self, request: object, reply_type: type[Reply]) -> Reply:
        if not self.is_open():
            raise TryAgain(SHARD_DOWN)
        number = next(self._numbers)
        self._waiting[number] = reply = asyncio.get_running_loop().create_future()
        try:
            self.send(number, request)
            return msgspec.json.decode(await reply, type=reply_type)
        finally:
            del self._waiting[number]

    def frame_received(self, call: int, failed: bool, body: bytearray) -> None:
        reply = self._waiting.get(call)
        if reply is None or reply.done():
            return
        if failed:
            reply.set_exception(error_from(body))
        else:
            reply.set_result(body)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(LinkLost(SHARD_DOWN))


class Links:
    def __init__(self, authority: bytes, node_id: str) -> None:
        self._tls = tls_context(authority, server=False)
        self._node_id = node_id
        self._links: dict[ShardAddress, Link] = {}
        self._dialling: SingleFlight[ShardAddress, Link] = SingleFlight()

    async def to(self, shard: ShardAddress) -> Link:
        link = self._links.get(shard)
        if link and link.is_open():
            return link
        return await self._dialling.join(shard, lambda: self._dial(shard))

    def keep_only(self, shards: set[ShardAddress]) -> None:
        """Hang up on the others, which ends the calls that wait on a frozen or cut-off shard."""
        for shard in self._links.keys() - shards:
            self._links.pop(shard).close()

    async def _dial(self, shard: ShardAddress) -> Link:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                if shard.node_id == self._node_id:
                    _, link = await loop.create_unix_connection(Link, shard.socket_path)
                else:
                    _, link = await loop.create_connection(
                        Link, shard.host, shard.port, ssl=self._tls, server_hostname=PEER_NAME
                    )
        except OSError:
            raise TryAgain(SHARD_DOWN) from None
        self._links[shard] = link
        return link
