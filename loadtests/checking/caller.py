"""A tenant's client, which goes on to the next node when one fails it, and judges each refusal."""

import http.client
import random
import threading
import time
from collections import Counter
from typing import Any, Literal

from loadtests.checking.journal import Bank, Journal
from loadtests.client import Client, HttpError

PATIENCE_S = 90
RETRY_PAUSE_S = 0.2
"""Sooner than `Retry-After` asks, so as to keep up the pressure."""
_NO_ROUTES = "/-/routes"
"""In the 404 of a proxy that has only just started, which a load balancer's health check would keep clients from."""

Way = Literal["search", "list", "export"]
"""A search reads a shard's memory, and a list must show what Postgres holds. Only an export is sure to read it there,
but that is no snapshot, so it is for a bank that nobody is writing."""


class Unanswered(Exception):
    """A write that ends in this may or may not have happened."""


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.last_failure = ""

    def add_failure(self, name: str, error: Exception) -> None:
        self.add(name)
        self.last_failure = repr(error)

    def add(self, name: str) -> None:
        with self._lock:
            self._counts[name] += 1

    def counts(self) -> Counter[str]:
        with self._lock:
            return self._counts.copy()


class Caller:
    """For one thread. `urls` may change meanwhile."""

    def __init__(
        self, tenant: str, key: str, urls: list[str], journal: Journal, tally: Tally, patience_s: float
    ) -> None:
        self.tenant, self.journal, self.tally = tenant, journal, tally
        self._key, self._urls, self._turn = key, urls, random.randrange(len(urls))
        self._patience_s = patience_s
        self._client = Client(urls[self._turn], key, patience_s)

    def move_on(self) -> None:
        self._client.close()
        self._turn = (self._turn + 1) % len(self._urls)
        self._client = Client(self._urls[self._turn], self._key, self._patience_s)

    def call(self, method: str, path: str, body: object = None) -> Any:
        """A 404 is the caller's to judge."""
        try:
            return self._client.call(method, path, body)
        except HttpError as error:
            if error.status == 404 and _NO_ROUTES not in str(error):
                raise
            if error.status == 404:
                self.tally.add_failure("unrouted", error)
            elif error.status in (429, 503) and error.retry_after:
                self.tally.add_failure("refused", error)
            else:
                self.tally.add("bad answers")
                self.journal.report("bad answer", f"{method} {path}: {error}")
        except TimeoutError:
            if self._patience_s >= PATIENCE_S:
                self.tally.add("bad answers")
                self.journal.report("bad answer", f"{method} {path}: none in {PATIENCE_S} s")
        except (OSError, http.client.HTTPException) as error:
            self.tally.add_failure("broken", error)
        self.move_on()
        time.sleep(RETRY_PAUSE_S)
        raise Unanswered

    def check(self, bank: Bank, way: Way) -> None:
        """Reads the whole bank."""
        read = self.journal.begin_read(bank, from_postgres=way != "search")
        self.journal.check(read, self._texts_of(bank.user, way))
        self.tally.add("reads")

    def _texts_of(self, user_id: str, way: Way) -> list[str]:
        if way == "search":
            found = self.call("POST", "/v1/blink/query", {"query": "note", "user_id": user_id, "top_k": 100})
            return [memory["text"] for memory in found["results"]]
        if way == "list":
            memories = self.call("GET", f"/v1/memories/?user_id={user_id}&page=1&page_size=1000")["results"]
        else:
            export = self.call("POST", "/v1/exports/", {"user_id": user_id})
            memories = self.call("POST", "/v1/exports/get/", {"export_id": export["id"]})["data"]["memories"]
        return [memory["memory"] for memory in memories]
