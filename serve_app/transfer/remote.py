"""A server that speaks Mem0's API, ours or Mem0's own. Each call here is safe to send again."""

import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import msgspec

from serve_app.errors import InvalidRequest, SetupError
from serve_app.spellings import unquoted

FIRST_PAUSE_S = 0.25
MAX_PAUSE_S = 30
PATIENCE_S = 300
_BUSY = (429, 502, 503, 504)

encode = msgspec.json.Encoder(decimal_format="number").encode


class Remote:
    def __init__(self, url: str, key: str, patience_s: float = PATIENCE_S) -> None:
        url, key = unquoted(url), re.sub(r"(?i)^(bearer|token)\s+", "", unquoted(key))
        if not url.lower().startswith(("http://", "https://")):
            raise SetupError("A server's address starts with http:// or https://.")
        if not key.isascii() or not key.isprintable():
            raise SetupError("The API key holds characters that no key has.")
        headers = {"Authorization": f"Token {key}", "Content-Type": "application/json"}
        # Plain HTTP gets a context that trusts nobody, which saves reading every authority's certificate.
        verify = url.lower().startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            self._client = httpx2.Client(
                base_url=url.rstrip("/"), headers=headers, timeout=httpx2.Timeout(600, connect=10), verify=verify
            )
        except httpx2.InvalidURL as error:
            raise SetupError(f"The server's address is not valid: {error}.") from None
        self._patience_s = patience_s
        self.name = self._client.base_url.netloc.decode()
        self._has_answered = False

    def post(self, path: str, body: object) -> Any:
        """Raises `InvalidRequest` if the server refuses this body, and `SetupError` if it would refuse any."""
        return self._json(self._request("POST", path, body))

    def get(self, path: str) -> Any:
        return self._json(self._request("GET", path))

    def delete(self, path: str, parameters: dict[str, str]) -> Any:
        return self._json(self._request("DELETE", path, parameters=parameters))

    @contextmanager
    def stream(self, path: str, body: object) -> Iterator[Iterator[bytes]]:
        response = self._send(self._request("POST", path, body), stream=True)
        try:
            yield response.iter_bytes()
        except httpx2.TransportError:
            raise SetupError(f"The connection to {self.name} broke part way. Run the command again.") from None
        finally:
            response.close()

    def _request(
        self, method: str, path: str, body: object = None, parameters: dict[str, str] | None = None
    ) -> httpx2.Request:
        try:
            content = None if body is None else encode(body)
            return self._client.build_request(method, path, content=content, params=parameters)
        except UnicodeEncodeError:
            raise InvalidRequest("Some of the text is not valid UTF-8.") from None

    def _json(self, request: httpx2.Request) -> Any:
        response = self._send(request, stream=False)
        try:
            return response.json()
        except ValueError:
            raise SetupError(f"{self.name} did not answer with JSON. Is that the right address?") from None

    def _send(self, request: httpx2.Request, stream: bool) -> httpx2.Response:
        pause_s, deadline = FIRST_PAUSE_S, None
        while True:
            asked_s = 0
            try:
                response = self._client.send(request, stream=stream)
                self._has_answered = True
                if response.is_success:
                    return response
                fault = f"answered {response.status_code}: {_detail_of(response)}"
                if response.status_code in (400, 413):
                    raise InvalidRequest(_detail_of(response))
                worth_waiting, after = response.status_code in _BUSY, response.headers.get("retry-after", "")
                asked_s = int(after) if after.isdecimal() else 0
            except httpx2.TransportError as error:
                fault, worth_waiting = f"could not be reached ({type(error).__name__}).", self._has_answered
                fault += "" if worth_waiting else " Is it running, and is that its address?"
            deadline = deadline or time.monotonic() + self._patience_s
            if not worth_waiting or time.monotonic() + asked_s > deadline:
                raise SetupError(f"{self.name} {fault}")
            time.sleep(max(pause_s, asked_s))
            pause_s = min(2 * pause_s, MAX_PAUSE_S)


def _detail_of(response: httpx2.Response) -> str:
    try:
        return str(msgspec.json.decode(response.read())["detail"])
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
