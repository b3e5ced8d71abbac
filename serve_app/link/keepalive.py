"""Makes a link to a node that has vanished, or is cut off, fail within seconds instead of hanging."""

import asyncio
import socket
import sys

SILENCE_S = 5


def fail_when_silent(transport: asyncio.BaseTransport) -> None:
    """The peer's kernel answers for it, so a peer that is only busy is waited for."""
    link = transport.get_extra_info("socket")
    if sys.platform == "linux" and link.family != socket.AF_UNIX:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 2)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SILENCE_S * 1000)
