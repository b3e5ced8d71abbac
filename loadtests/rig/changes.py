"""What an operator does to a serving cluster. Each step reports what went wrong, and returns what it saw."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from loadtests.checking.load import Load
from loadtests.client import Client
from loadtests.rig.cluster import RayCluster
from loadtests.rig.config import small_config
from loadtests.rig.network import cut
from loadtests.rig.probe import Probe
from loadtests.rig.site import Site
from loadtests.rig.waiting import wait_for

MAX_FAILOVER_S = 10
BULK_CLIENTS = 8
_DEPLOYMENTS = ("Ingress", "IndexShard", "Metadata", "Encoder")


class Changes:
    def __init__(self, site: Site, cluster: RayCluster, load: Load) -> None:
        self._site, self._cluster, self._load = site, cluster, load
        self._bulk_key = site.new_keys("bulk")["bulk"]
        self._probe = Probe(site, cluster.urls[0])
        self._shape = {"ingress": 2, "shards": 2, "metadata": 2, "encoders": 2}
        self._deploy()
        self._probe.seconds_until_answers(0)

    def add_and_remove_a_shard(self) -> str:
        return f"{self._resize(3)}, and {self._resize(2)}"

    def ingest_in_bulk(self) -> str:
        enough, started_at = threading.Event(), time.monotonic()

        def flood(number: int) -> None:
            client = Client(self._cluster.urls[0], self._bulk_key)
            while not enough.is_set():
                text = f"Written at {time.time()}." + " A long text for the encoders." * 30
                client.ingest_batch([{"user_id": number, "text": f"{n}. {text}"} for n in range(16)])

        with ThreadPoolExecutor(BULK_CLIENTS) as pool:
            floods = [pool.submit(flood, number) for number in range(BULK_CLIENTS)]
            try:
                wait_for("a second encoder", lambda: len(self._cluster.replicas("Encoder")) == 2, 180, 1)
            finally:
                enough.set()
        for each in floods:
            each.result()
        ended_at = time.monotonic()
        wait_for("one encoder", lambda: len(self._cluster.replicas("Encoder")) == 1, 180, 1)
        return f"up to 2 in {ended_at - started_at:.0f} s, and down to 1 in {time.monotonic() - ended_at:.0f} s"

    def roll_out_a_release(self) -> str:
        old = set(self._cluster.replicas(*_DEPLOYMENTS))
        self._deploy(release=str(time.time()))
        if left := old & set(self._cluster.replicas(*_DEPLOYMENTS)):
            self._load.journal.report("not replaced", str(left))
        return f"{len(old) - len(left)} of {len(old)} replicas were replaced"

    def kill_a_shard(self) -> str:
        self._load.await_progress(10)
        victim, killed_at = self._cluster.replicas("IndexShard")[0], time.monotonic()
        os.kill(victim.pid, signal.SIGKILL)
        self._load.hurry.clear()
        if (seconds := self._probe.seconds_until_answers(killed_at)) > MAX_FAILOVER_S:
            self._load.journal.report("slow failover", f"{seconds:.1f} s")
        wait_for("its replacement", self._cluster.is_settled, pause_s=0.5)
        self._probe.aim()
        return f"its banks answered after {seconds:.1f} s"

    def start_a_second_cluster(self) -> str:
        self._second = self._site.add_cluster("b", nodes=1)
        self._second.deploy(small_config(ingress=1, shards=1, metadata=1))
        Probe(self._site, self._second.urls[0]).seconds_until_answers(0)
        self._load.urls += self._second.urls
        self._load.await_progress(1000)
        shares = self._site.postgres.sql(
            "SELECT count(*) FROM leases JOIN shards s ON s.id = shard_id WHERE host = %s", self._second.head.address
        )
        if not shares[0][0]:
            self._load.journal.report("not shared", "The second cluster's shard has no partition.")
        return f"its shard took {shares[0][0]} partitions, and clients used both clusters in turn"

    def cut_the_clusters_apart(self) -> str:
        """After `start_a_second_cluster`. Both still reach Postgres, so neither takes the other's partitions."""
        self._probe.aim()
        with cut(self._second.head, self._cluster.hosts):
            time.sleep(2 * MAX_FAILOVER_S)
        return f"all banks answered {self._probe.seconds_until_answers(time.monotonic()):.1f} s after the mending"

    def _resize(self, shards: int) -> str:
        before = self._site.leases()
        self._deploy(shards=shards)
        after = self._site.leases()
        moved = {partition for partition in before if before[partition] != after[partition]}
        changed = {shard for shard, _ in before.values()} ^ {shard for shard, _ in after.values()}
        must = {partition for partition in before if {before[partition][0], after[partition][0]} & changed}
        # The epoch counts every move, so it shows one there and back too.
        moves = sum(after[partition][1] - before[partition][1] for partition in before)
        if len(changed) != 1 or moved != must or moves != len(must):
            self._load.journal.report("needless move", f"{moves} moves where {len(must)} were needed")
        return f"going to {shards} made {moves} moves for the {len(must)} partitions of that shard"

    def _deploy(self, **shape: object) -> None:
        self._shape |= shape
        self._cluster.deploy(small_config(**self._shape))
        # A share is handed over in one statement, but each shard does so at its own tick.
        time.sleep(2)
        self._probe.aim()


class Step(NamedTuple):
    run: Callable[[Changes], str]
    seamless: bool = True
    """No request may fail."""


STEPS = {
    "shards": Step(Changes.add_and_remove_a_shard),
    "encoders": Step(Changes.ingest_in_bulk),
    "rolling-update": Step(Changes.roll_out_a_release),
    "dead-shard": Step(Changes.kill_a_shard, seamless=False),
    "two-clusters": Step(Changes.start_a_second_cluster),
    "split-clusters": Step(Changes.cut_the_clusters_apart, seamless=False),
}
