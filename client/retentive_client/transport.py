"""Requests to one server, sent again while it is busy."""

import json
import random
import ssl
import time
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

import httpx2
from pydantic import TypeAdapter, ValidationError

from retentive_client.errors import ApiError, RetentiveError, Unreachable
from retentive_client.settings import KEY_VARIABLE, URL_VARIABLE

Answer = TypeVar("Answer")

FIRST_PAUSE_S = 0.25
MAX_PAUSE_S = 8
CONNECT_TIMEOUT_S = 5
_BUSY = (429, 503)


class Transport:
    def __init__(self, url: str, key: str, timeout_s: float, patience_s: float) -> None:
        self.url = url
        self._patience_s = patience_s
        self._http = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}", "Accept": "application/json"},
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, CONNECT_TIMEOUT_S)),
            # Plain HTTP gets a context that trusts nobody, which saves reading every authority's certificate.
            verify=url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        )

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        route: str,
        answer: type[Answer],
        fields: Mapping[str, Any],
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        """`fields` are the body of a POST, and the query string of any other. `None` stands for absent."""
        method, path = route.split()
        given = {name: value for name, value in fields.items() if value is not None}
        if method == "POST":
            headers = {"Content-Type": "application/json", **(headers or {})}
            request = self._http.build_request(method, path, content=json.dumps(given), headers=headers)
        else:
            request = self._http.build_request(method, path, params=given, headers=headers)
        response = self._patiently(request)
        if not response.is_success:
            raise ApiError(self._refusal(response), response.status_code)
        try:
            parsed: Answer = _adapter(answer).validate_json(response.content)  # type: ignore[arg-type]
        except ValidationError:
            raise RetentiveError(f"{self.url} does not answer as Retentive does; check {URL_VARIABLE}.") from None
        return parsed

    def _patiently(self, request: httpx2.Request) -> httpx2.Response:
        pause_s, deadline = FIRST_PAUSE_S, time.monotonic() + self._patience_s
        while True:
            try:
                response = self._http.send(request)
            except httpx2.RequestError as error:
                raise Unreachable(
                    f"Retentive could not be reached at {self.url} ({str(error).rstrip('.') or 'timed out'}); start it "
                    f"with `retentive up` or correct {URL_VARIABLE}, and try again."
                ) from error
            asked = response.headers.get("retry-after", "")
            # The jitter keeps clients that were refused together from returning together.
            wait_s = max(pause_s, int(asked) if asked.isdecimal() else 0) * random.uniform(1, 1.2)
            if response.status_code not in _BUSY or time.monotonic() + wait_s > deadline:
                return response
            time.sleep(wait_s)
            pause_s = min(2 * pause_s, MAX_PAUSE_S)

    def _refusal(self, response: httpx2.Response) -> str:
        if response.status_code == 401:
            return f"{self.url} refused the API key; set {KEY_VARIABLE} to one from `retentive key create`."
        try:
            return str(response.json()["detail"])
        except (ValueError, KeyError, TypeError):
            status = f"{response.status_code} {response.reason_phrase}"
            return f"{self.url} answered {status}; check that Retentive is running there, or correct {URL_VARIABLE}."


@cache
def _adapter(answer: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(answer)
