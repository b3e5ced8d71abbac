"""A plain keep-alive HTTP client, so that a timing is the server's and not a client library's."""

import http.client
import json
import time
from typing import Any
from urllib.parse import urlencode, urlsplit

MAX_IDLE_S = 30
"""The proxy closes idle connections."""


class HttpError(Exception):
    def __init__(self, status: int, body: bytes, retry_after: str | None) -> None:
        super().__init__(f"{status}: {body.decode(errors='replace')}")
        self.status = status
        self.retry_after = retry_after


class Client:
    """For one thread."""

    def __init__(self, url: str, key: str, timeout_s: float = 600) -> None:
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=timeout_s)
        self._used_at = time.monotonic()
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def ingest(self, **body: object) -> Any:
        return self.call("POST", "/v1/blink/ingest", body)

    def ingest_batch(self, memories: list[dict[str, Any]]) -> Any:
        return self.call("POST", "/v1/blink/ingest/batch", {"memories": memories})

    def query(self, **body: object) -> Any:
        return self.call("POST", "/v1/blink/query", body)

    def forget(self, **parameters: str) -> Any:
        return self.call("DELETE", f"/v1/blink/forget?{urlencode(parameters)}")

    def close(self) -> None:
        self._connection.close()

    def call(self, method: str, path: str, body: object = None) -> Any:
        if time.monotonic() - self._used_at > MAX_IDLE_S:
            self._connection.close()
        try:
            self._connection.request(method, path, None if body is None else json.dumps(body).encode(), self._headers)
            response = self._connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException):
            self._connection.close()
            raise
        self._used_at = time.monotonic()
        if response.status not in (200, 201):
            raise HttpError(response.status, content, response.getheader("Retry-After"))
        return json.loads(content)
