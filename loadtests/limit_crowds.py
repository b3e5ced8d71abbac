"""The limits that take many requests, or a rude one, to reach."""

import http.client
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import NamedTuple

from loadtests.limit_bodies import ASK, CHAT, HELLO, HOOKS, INGEST, QUERY, TEA, compact, padded, with_values
from loadtests.server import LocalServer
from serve_app.blocks.lifecycle import MAX_WAITING
from serve_app.settings import MIB, Settings
from tests.support.providers import Break, Providers

TRIES = 60
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}


class Answer(NamedTuple):
    status: int
    text: str

    def require(self, status: int, cause: str = "") -> None:
        assert self.status == status and cause in self.text, f"{self.status} {self.text[:300]}"


class Tenant:
    def __init__(self, server: LocalServer, name: str) -> None:
        self._port = server.port
        self._headers = {"Authorization": f"Bearer {server.new_key(name)}", "Content-Type": "application/json"}

    def begin(self, route: str, body: bytes | Iterable[bytes] | None, **headers: str) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=600)
        # A refusal may come, and the connection close, before the whole body has gone.
        with suppress(ConnectionError):
            connection.request(*route.split(), body, self._headers | {"Accept": "application/json"} | headers)
        return connection

    def send(self, route: str, body: object) -> Answer:
        """A tuple goes in chunks. A 503 is sent again, as clients do, so it shows as a wait."""
        for _ in range(TRIES):
            answer = answer_on(self.begin(route, iter(body) if isinstance(body, tuple) else compact(body)))
            if answer.status != 503:
                break
            time.sleep(1)
        return answer


def answer_on(connection: http.client.HTTPConnection) -> Answer:
    try:
        response = connection.getresponse()
        return Answer(response.status, response.read().decode())
    finally:
        connection.close()


class Crowds:
    """Each public method is a trial."""

    def __init__(self, server: LocalServer, limits: Settings, providers: Providers) -> None:
        self._server, self._limits, self._providers = server, limits, providers
        self._tenant = Tenant(server, "crowd")

    def chunked_bodies(self) -> None:
        body, limit = padded(TEA, self._limits.max_body_bytes), f"{self._limits.max_body_bytes:,}"
        self._tenant.send(INGEST, tuple(body[at : at + MIB] for at in range(0, len(body), MIB))).require(200)
        self._tenant.send(INGEST, (body,) * 32).require(413, limit)

    def bodies_of_nothing_but_values_or_nesting(self) -> None:
        size = self._limits.max_body_bytes
        for route in (INGEST, CHAT, "POST /mcp", "POST /v3/memories/add"):
            self._tenant.send(route, b'{"messages":[' + b"{}," * (size // 3 - 9) + b"{}]}").require(413, "values")
            self._tenant.send(route, b"[" * size).require(413, "values")
            self._tenant.send(route, b'{"tools":[{"parameters":' + b'{"a":' * 900_000).require(400)

    def max_tenant_body_bytes(self) -> None:
        size = self._limits.max_body_bytes
        chat = padded(HELLO | {"tools": [{"name": "t", "description": "x" * (size - 999)}]}, size)
        fitting = [(CHAT, chat), (INGEST, padded(TEA, size))] * (self._limits.max_tenant_body_bytes // size)
        assert self._all_at_once(fitting) == {200}
        assert self._all_at_once(fitting * 4) - {200} == {429}

    def max_tenant_body_bytes_by_small_bodies_of_many_values(self) -> None:
        chat = with_values(HELLO | {"tools": [{"name": "t", "parameters": {"a": "@"}}]}, 600_000)
        assert self._all_at_once([(CHAT, chat)] * 140) == {200, 429}

    def max_tenant_requests_and_chats_by_bodies_that_never_end(self) -> None:
        full = ((QUERY, ASK, self._limits.max_tenant_requests), (CHAT, HELLO, self._limits.max_tenant_chats))
        with self._connections() as held:
            for route, _, limit in full:
                held += [self._tenant.begin(route, b"{", **{"Content-Length": "99"}) for _ in range(limit + 1)]
            answers = list(map(answer_on, held))
        assert Counter(answer.status for answer in answers) == {408: len(held) - 2, 429: 2}, Counter(answers)
        for route, body, _ in full:
            self._tenant.send(route, body).require(200)

    def max_tenant_sockets(self) -> None:
        headers, statuses = UPGRADE | {"Sec-WebSocket-Key": "A" * 22 + "=="}, Counter[int]()
        with self._connections() as held:
            for _ in range(self._limits.max_tenant_sockets + 1):
                held.append(self._tenant.begin("GET /api/ws", None, **headers))
                statuses[held[-1].getresponse().status] += 1
        assert statuses == {101: self._limits.max_tenant_sockets, 429: 1}, statuses

    def max_tenant_webhooks(self) -> None:
        limit = self._limits.max_tenant_webhooks
        self._fill(HOOKS, [{"name": "n", "url": self._providers.url}] * (limit + 1)).require(400, f"{limit:,}")

    def messages_waiting_in_a_block(self) -> None:
        tenant, block = Tenant(self._server, "chatter"), {"name": "b", "adapter": {"provider": "ollama", "model": "m"}}
        tenant.send("POST /api/blocks", block).require(200)
        self._providers.will(Break("hang"))
        for _ in range(MAX_WAITING):
            tenant.send("POST /api/blocks/b/chat", {"message": "Hello."}).require(200)
        tenant.send("POST /api/blocks/b/chat", {"message": "Hello."}).require(429, f"{MAX_WAITING:,}")
        tenant.send("POST /api/blocks/b/stop", {}).require(200)

    def max_tenant_blocks(self) -> None:
        limit = self._limits.max_tenant_blocks
        self._fill("POST /api/blocks", [{"name": f"b{at}"} for at in range(limit + 1)]).require(400, f"{limit:,}")
        self._tenant.send("GET /api/blocks", b"").require(200)

    def a_providers_reply(self) -> None:
        limit = self._limits.max_turn_chars
        for chars, status, cause in ((limit, 200, ""), (limit + 1, 502, f"{limit:,}"), (16 * MIB, 502, "bytes")):
            self._providers.will("x" * chars)
            self._tenant.send(CHAT, HELLO).require(status, cause)

    def rate_limit_per_second(self) -> None:
        tenant = Tenant(self._server, "hasty")
        self._server.cli("tenant", "limit", "hasty", "--per-second", "0.01")
        tenant.send(QUERY, ASK).require(200)
        tenant.send(QUERY, ASK).require(429, "a second")

    def _all_at_once(self, requests: list[tuple[str, bytes]]) -> set[int]:
        with ThreadPoolExecutor(len(requests)) as pool:
            return {answer.status for answer in pool.map(self._tenant.send, *zip(*requests, strict=True))}

    def _fill(self, route: str, bodies: list[dict[str, str]]) -> Answer:
        """Returns the answer to the last."""
        with ThreadPoolExecutor(4) as pool:
            for answer in pool.map(lambda body: self._tenant.send(route, body), bodies[:-1]):
                answer.require(200)
        return self._tenant.send(route, bodies[-1])

    @contextmanager
    def _connections(self) -> Iterator[list[http.client.HTTPConnection]]:
        held: list[http.client.HTTPConnection] = []
        try:
            yield held
        finally:
            for connection in held:
                connection.close()
