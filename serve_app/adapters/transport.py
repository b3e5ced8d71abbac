"""The pooled connections under the OpenAI and Anthropic SDKs.

Their own aiohttp transport keeps cookies, which one tenant's call would hand to the next tenant's.
"""

from collections.abc import AsyncIterator
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

from serve_app.adapters.interface import CONNECT_TIMEOUT_S
from serve_app.settings import Settings

KEEP_ALIVE_S = {"https": 30, "http": 4}
"""Local servers, vLLM among them, close an idle connection after 5 seconds."""


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.content.iter_any()

    async def aclose(self) -> None:
        # An unfinished response closes its connection, which is what tells the provider to stop.
        self._response.release()


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, settings: Settings, socket_path: str | None) -> None:
        self._is_direct = socket_path is not None
        limit, wait_s = settings.provider_connections, settings.provider_timeout_s
        self._sessions = {
            scheme: aiohttp.ClientSession(
                connector=aiohttp.UnixConnector(socket_path, limit=limit, keepalive_timeout=idle_s)
                if socket_path
                else aiohttp.TCPConnector(limit=0, limit_per_host=limit, keepalive_timeout=idle_s),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(connect=wait_s, sock_connect=CONNECT_TIMEOUT_S, sock_read=wait_s),
                auto_decompress=False,
            )
            for scheme, idle_s in KEEP_ALIVE_S.items()
        }

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        response = await self._sessions[url.scheme].request(
            request.method,
            str(url),
            headers=request.headers.multi_items(),
            data=request.content or None,
            allow_redirects=False,
            proxy=None if self._is_direct else _proxy_for(url.scheme, url.host),
        )
        headers = [(name, value) for name, value in response.raw_headers if name.lower() != b"set-cookie"]
        return httpx2.Response(response.status, headers=headers, stream=_Body(response))

    async def aclose(self) -> None:
        for session in self._sessions.values():
            await session.close()


def pooled_client(settings: Settings, socket_path: str | None = None) -> httpx2.AsyncClient:
    """It follows no redirect, which could take a key to a host that nobody allowed."""
    return httpx2.AsyncClient(transport=_Transport(settings, socket_path), trust_env=False, follow_redirects=False)


@cache
def _proxy_for(scheme: str, host: str) -> str | None:
    is_loopback = host in ("localhost", "::1") or host.startswith("127.")
    return None if is_loopback or proxy_bypass(host) else getproxies().get(scheme)
