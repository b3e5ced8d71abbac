"""A server that speaks Mem0's API, ours or Mem0's own. Each call here is safe to send again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import msgspec

from serve_app.errors import InvalidRequest, SetupError

FIRST_PAUSE_S = 0.25
MAX_PAUSE_S = 30
PATIENCE_S = 300
_BUSY = (429, 502, 503, 504)

encode = msgspec.json.Encoder(decimal_format="number").encode


class Remote:
    def __init__(self, url: str, key: str) -> None:
        key = key.strip()
        if not url.strip().lower().startswith(("http://", "https://")):
            raise SetupError("A server's address starts with http:// or https://.")
        if not key.isascii() or not key.isprintable():
            raise SetupError("The API key holds characters that no key has.")
        headers = {"Authorization": f"Token {key}", "Content-Type": "application/json"}
        self._client = httpx.Client(
            base_url=url.strip().rstrip("/"), headers=headers, timeout=httpx.Timeout(600, connect=10)
        )
        self._name = self._client.base_url.netloc.decode()
        self._has_answered = False

    def post(self, path: str, body: object) -> Any:
        """Raises `InvalidRequest` if the server refuses this body, and `SetupError` if it would refuse any."""
        try:
            return self._send(path, body, stream=False).json()
        except ValueError:
            raise SetupError(f"{self._name} did not answer with JSON. Is that the right address?") from None

    @contextmanager
    def stream(self, path: str, body: object) -> Iterator[Iterator[bytes]]:
        response = self._send(path, body, stream=True)
        try:
            yield response.iter_bytes()
        except httpx.TransportError:
            raise SetupError(f"The connection to {self._name} broke part way. Run the command again.") from None
        finally:
            response.close()

    def _send(self, path: str, body: object, stream: bool) -> httpx.Response:
        request = self._client.build_request("POST", path, content=encode(body))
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
            except httpx.TransportError as error:
                fault, worth_waiting = f"could not be reached ({type(error).__name__}).", self._has_answered
            deadline = deadline or time.monotonic() + PATIENCE_S
            if not worth_waiting or time.monotonic() + asked_s > deadline:
                raise SetupError(f"{self._name} {fault}")
            time.sleep(max(pause_s, asked_s))
            pause_s = min(2 * pause_s, MAX_PAUSE_S)


def _detail_of(response: httpx.Response) -> str:
    try:
        return str(msgspec.json.decode(response.read())["detail"])
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
