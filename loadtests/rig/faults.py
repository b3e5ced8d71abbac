"""The faults. Preparing one waits for a victim that can be spared. Its context strikes, and mends on leaving."""

import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple

from loadtests.rig.cluster import RayCluster, Replica
from loadtests.rig.network import Host, cut
from loadtests.rig.site import Site
from loadtests.rig.waiting import wait_for
from serve_app.leases import LEASE_S

_VITAL = ("Ingress", "IndexShard", "Metadata")


class Faults:
    def __init__(self, site: Site, cluster: RayCluster, chance: random.Random) -> None:
        self.site, self.cluster, self._chance = site, cluster, chance

    def schedule(self, kinds: list[str], count: int) -> list[str]:
        """Every kind once, and then shuffled rounds, by weight."""
        names = self._chance.sample(kinds, len(kinds))
        weighted = [name for name in kinds for _ in range(KINDS[name].weight)]
        while len(names) < count:
            names += self._chance.sample(weighted, len(weighted))
        return names[:count]

    def spare_replica(self, deployment: str) -> Replica:
        def candidates() -> list[Replica]:
            return replicas if len(replicas := self._working(deployment)) > 1 else []

        return self._choose(wait_for(f"a second {deployment}", candidates, pause_s=0.3))

    def spare_node(self) -> Host:
        """A worker with a shard, whose every vital part is also serving elsewhere."""

        def candidates() -> list[Host]:
            replicas = self._working(*_VITAL)
            return [
                host
                for host in self.cluster.workers
                if ("IndexShard", host) in {(each.deployment, each.host) for each in replicas}
                and {each.deployment for each in replicas if each.host != host} == set(_VITAL)
            ]

        return self._choose(wait_for("a node to spare", candidates, pause_s=0.3))

    def _working(self, *deployments: str) -> list[Replica]:
        """A shard that has yet to get its partitions back would be no loss."""
        self.cluster.restart_lost_nodes()
        leased = self.site.postgres.sql("SELECT DISTINCT host FROM shards s JOIN leases ON shard_id = s.id")
        replicas = self.cluster.replicas(*deployments)
        return [each for each in replicas if each.deployment != "IndexShard" or (each.host.address,) in leased]

    def _choose(self, candidates: list):
        # One draw however many there are, so that the seed alone decides the later ones.
        return candidates[int(self._chance.random() * len(candidates))]

    @contextmanager
    def powered_off(self, host: Host) -> Iterator[None]:
        """Cut off first, so that its peers hear nothing, as when the power fails."""
        self.cluster.signal_node(host, signal.SIGSTOP)
        with cut(host, self.site.network.hosts):
            self.cluster.signal_node(host, signal.SIGKILL)
            yield

    @contextmanager
    def postgres_killed(self) -> Iterator[None]:
        self.site.postgres.kill()
        yield


@contextmanager
def _killed(replica: Replica) -> Iterator[None]:
    os.kill(replica.pid, signal.SIGKILL)
    yield


@contextmanager
def _frozen(replica: Replica) -> Iterator[None]:
    os.kill(replica.pid, signal.SIGSTOP)
    lapses_at = time.monotonic() + LEASE_S
    yield
    time.sleep(max(0, lapses_at - time.monotonic()))
    # Serve may have given up on it.
    with suppress(ProcessLookupError):
        os.kill(replica.pid, signal.SIGCONT)


class Kind(NamedTuple):
    weight: int
    """Those that make replicas restart take the most time."""
    prepare: Callable[[Faults], AbstractContextManager[None]]
    outage: bool = False
    """Some banks cannot answer until it is mended. Any other fault stays until the cluster has got round it."""


KINDS = {
    "kill-shard": Kind(5, lambda rig: _killed(rig.spare_replica("IndexShard"))),
    "freeze-shard": Kind(5, lambda rig: _frozen(rig.spare_replica("IndexShard"))),
    "kill-ingress": Kind(5, lambda rig: _killed(rig.spare_replica("Ingress"))),
    "kill-metadata": Kind(4, lambda rig: _killed(rig.spare_replica("Metadata"))),
    "kill-node": Kind(1, lambda rig: rig.powered_off(rig.spare_node())),
    "isolate-node": Kind(2, lambda rig: cut(rig.spare_node(), rig.site.network.hosts)),
    "cut-postgres": Kind(3, lambda rig: cut(rig.spare_node(), [rig.site.postgres.host])),
    "cut-nodes": Kind(3, lambda rig: cut(rig.spare_node(), rig.cluster.hosts), outage=True),
    "kill-postgres": Kind(7, Faults.postgres_killed, outage=True),
    "fill-disk": Kind(5, lambda rig: rig.site.postgres.disk_full(), outage=True),
}
