import asyncio
import ssl
import stat
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
import pytest

from serve_app.crypto.certificates import new_authority, tls_context
from serve_app.errors import NotFound, Unavailable
from serve_app.link.address import LinkAddress
from serve_app.link.client import Link, LinkLost, Links
from serve_app.link.server import LinkServer

AUTHORITY = new_authority()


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


@pytest.mark.parametrize("identity", ["plain", "none", "foreign"])
async def test_a_peer_without_our_certificate_gets_no_answer(shard: LinkAddress, identity: str) -> None:
    context = (
        tls_context(new_authority(), server=False) if identity == "foreign" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

    with pytest.raises((Unavailable, OSError)):
        _, link = await asyncio.get_running_loop().create_connection(
            Link, shard.host, shard.port, ssl=None if identity == "plain" else context
        )
        await link.call("hello", str)


async def test_an_ingress_does_not_trust_a_foreign_shard(shard: LinkAddress) -> None:
    with pytest.raises(Unavailable):
        await Links(new_authority(), "elsewhere").to(shard)


async def test_the_unix_socket_is_private(shard: LinkAddress) -> None:
    assert stat.S_IMODE(Path(shard.socket_path).parent.stat().st_mode) == 0o700
