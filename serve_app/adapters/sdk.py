"""What the OpenAI and Anthropic SDKs have in common.

Both are called through their `get` and `post`, with bodies that msgspec writes and reads: their typed methods take
milliseconds to check a request and to build a model of each chunk.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import ModuleType
from typing import Any

import aiohttp
import httpx2
import msgspec

from serve_app.adapters.interface import malformed, refusal, unreachable
from serve_app.errors import ProviderFailed

MAX_BODY_BYTES = 16 * 2**20
JSON_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "retentive"}
"""In place of the SDKs' own, which take the operator's organisation and custom headers from the environment."""
_encode = msgspec.json.Encoder().encode


class _Model(msgspec.Struct):
    id: str


class _ModelList(msgspec.Struct):
    data: list[_Model] | None = None


class Sdk:
    def __init__(self, package: ModuleType, client: Any) -> None:
        self._package = package
        self._client = client

    @asynccontextmanager
    async def request(self, url: str, headers: dict[str, Any], body: object = None) -> AsyncIterator[httpx2.Response]:
        """A GET, or a POST of `body`. Faults in reading the response are translated too."""
        send = {"content": _encode(body)} if body else {}
        try:
            method = self._client.post if body else self._client.get
            response = await method(url, cast_to=httpx2.Response, options={"headers": headers}, stream=True, **send)
            try:
                yield response
            finally:
                await response.aclose()
        except self._package.APIStatusError as error:
            raise refusal(error.status_code, message_in(error.body)) from None
        except (self._package.APIConnectionError, aiohttp.ClientError, TimeoutError) as error:
            raise unreachable(isinstance(error.__cause__ or error, TimeoutError)) from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, httpx2.RequestError):
            raise malformed() from None

    async def models(self, url: str, headers: dict[str, Any]) -> list[str]:
        async with self.request(url, headers) as response:
            return [model.id for model in msgspec.json.decode(await body_of(response), type=_ModelList).data or ()]

    async def close(self) -> None:
        await self._client.close()


async def body_of(response: httpx2.Response) -> bytearray:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise ProviderFailed(f"sent more than {MAX_BODY_BYTES:,} bytes.")
    return body


def message_in(error: object) -> str | None:
    """Providers wrap it in lists and `error` objects. A body that is not JSON is some proxy's page, and is left out."""
    while isinstance(error, list | dict) and error:
        inner = error[0] if isinstance(error, list) else error.get("message") or error.get("error")
        if isinstance(inner, str):
            return inner
        error = inner
    return None
