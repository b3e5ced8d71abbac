"""Tells when all banks answer: each partition has a shard, and a bank of each shard takes a write and a search."""

import http.client
import itertools
import time
from contextlib import closing

from loadtests.client import Client, HttpError
from loadtests.rig.site import Site
from loadtests.rig.waiting import wait_for
from serve_app.records.memory import PARTITIONS, partition_of

TIMEOUT_S = 1.5


class Probe:
    def __init__(self, site: Site, url: str) -> None:
        self._site, self._url = site, url
        self._key = site.new_keys("probe")["probe"]
        [(tenant_id,)] = site.postgres.sql("SELECT id FROM tenants WHERE name = 'probe'")
        self._users: dict[int, str] = {}
        for user in map(str, itertools.count()):
            self._users[partition_of(tenant_id, user)] = user
            if len(self._users) == PARTITIONS:
                break
        self._watched: list[str] = []

    def aim(self) -> None:
        """Before a fault: chooses a bank of each shard, once all live shards have a share."""

        def shared_out() -> dict[str | None, int]:
            partitions = {shard: partition for partition, (shard, _) in self._site.leases().items()}
            live = {shard for (shard,) in self._site.postgres.sql("SELECT id FROM shards WHERE expires_at > now()")}
            return partitions if partitions.keys() == live else {}

        self._watched = [self._users[partition] for partition in wait_for("the leases to settle", shared_out).values()]

    def seconds_until_answers(self, since: float) -> float:
        wait_for("all banks to answer", self._answers, 180)
        return time.monotonic() - since

    def _answers(self) -> bool:
        try:
            with closing(Client(self._url, self._key, TIMEOUT_S)) as client:
                client.call("GET", "/health")
                for user in self._watched:
                    client.ingest(text=f"Probed at {time.time()}", user_id=user)
                    client.query(query="probed", user_id=user, top_k=1)
        except (HttpError, OSError, http.client.HTTPException):
            return False
        return True
