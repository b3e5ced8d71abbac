import asyncio
import ssl
import stat
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
import pytest

from serve_app.crypto.certificates import new_authority, tls_context
from serve_app.errors import NotFound, RetentiveError, TryAgain, Unavailable
from serve_app.link.address import LinkAddress
from serve_app.link.client import Link, LinkLost, Links
from serve_app.link.server import LinkServer
from tests.support.cluster import Api, Cluster

AUTHORITY = new_authority()
STRANGERS = ("plain", "none", "foreign")


async def echo(body: bytearray, hangup: asyncio.Future) -> object:
    text = msgspec.json.decode(body)
    if text == "missing":
        raise NotFound("No such thing.")
    if text == "hang":
        await hangup
    return text


@pytest.fixture
async def shard() -> AsyncIterator[LinkAddress]:
    server = LinkServer(echo)
    yield await server.start(AUTHORITY, "here", "127.0.0.1")
    server.stop()


@pytest.mark.parametrize("node_id", ["here", "elsewhere"])
async def test_calls_overlap_and_carry_large_bodies_and_errors(shard: LinkAddress, node_id: str) -> None:
    links = Links(AUTHORITY, node_id)
    link = await links.to(shard)
    hanging = asyncio.create_task(link.call("hang", str))
    texts = ["é" * size for size in (0, 3_000_000, 1, 70_000)]

    assert await asyncio.gather(*(link.call(text, str) for text in texts)) == texts
    with pytest.raises(NotFound, match="No such thing"):
        await link.call("missing", str)
    links.keep_only(set())
    with pytest.raises(LinkLost):
        await hanging


def stranger(identity: str, *, server: bool) -> ssl.SSLContext | None:
    """It asks nothing of its peer, so any refusal is the other end's."""
    if identity == "plain":
        return None
    context = (
        tls_context(new_authority(), server=server)
        if identity == "foreign"
        else ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    )
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


async def answers(peer: LinkAddress, context: ssl.SSLContext | None) -> bool:
    """An error frame is an answer too: the request was read."""
    try:
        _, link = await asyncio.get_running_loop().create_connection(Link, peer.host, peer.port, ssl=context)
        await link.call("a request of no known shape", str)
    except (Unavailable, OSError):
        return False
    except RetentiveError:
        pass
    link.close()
    return True


async def test_shards_and_adapters_answer_only_a_peer_with_our_certificate(cluster: Cluster, api: Api) -> None:
    ours = tls_context(cluster.vault.link_authority, server=False)
    ours.check_hostname = False

    for peer in (cluster.shards[0].address, cluster.adapters[0]._address):
        for identity in STRANGERS:
            assert not await answers(peer, stranger(identity, server=False)), identity
        assert await answers(peer, ours)


@pytest.mark.parametrize("identity", STRANGERS)
async def test_an_ingress_says_nothing_to_a_shard_without_our_certificate(shard: LinkAddress, identity: str) -> None:
    heard = bytearray()

    class Impostor(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            transport.write(b"Not a handshake.")

        def data_received(self, data: bytes) -> None:
            heard.extend(data)

    listening = asyncio.get_running_loop().create_server(Impostor, shard.host, 0, ssl=stranger(identity, server=True))
    async with await listening as impostor:
        address = msgspec.structs.replace(shard, port=impostor.sockets[0].getsockname()[1])
        with pytest.raises(TryAgain):
            await (await Links(AUTHORITY, "elsewhere").to(address)).call("a secret", str)
    assert b"a secret" not in heard


async def test_the_unix_socket_is_private(shard: LinkAddress) -> None:
    assert stat.S_IMODE(Path(shard.socket_path).parent.stat().st_mode) == 0o700
