"""The whole rig: a network, one Postgres, its tenants, and the Ray clusters on it."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtests.rig.cluster import RayCluster
from loadtests.rig.network import Network
from loadtests.rig.postgres import Postgres
from loadtests.rig.sandbox import SCRATCH, enter_sandbox
from serve_app.leases import LEASE_S
from serve_app.settings import Settings
from serve_app.storage.store import open_store
from serve_app.tenants.repository import TenantRepository


class Site:
    def __init__(self) -> None:
        self.network = Network()
        self.postgres = Postgres(self.network.add_host("postgres"))
        self._root_key = secrets.token_hex(32)

    def new_keys(self, *tenants: str) -> dict[str, str]:
        with open_store(Settings(database_url=self.postgres.url, root_key=self._root_key)) as store:
            return {tenant: TenantRepository(store).create_key(tenant) for tenant in tenants}

    def add_cluster(self, name: str, nodes: int) -> RayCluster:
        hosts = [self.network.add_host(f"{name}{number}") for number in range(nodes)]
        return RayCluster(hosts, {"RETENTIVE_DATABASE_URL": self.postgres.url, "RETENTIVE_ROOT_KEY": self._root_key})

    def leases(self) -> dict[int, tuple[str | None, int]]:
        """Each partition's shard and epoch."""
        rows = self.postgres.sql("SELECT partition, shard_id, epoch FROM leases")
        return {partition: (shard, epoch) for partition, shard, epoch in rows}

    def cool_banks(self) -> None:
        """Takes every lease away, so that all that a search finds afterwards has been loaded from Postgres."""
        self.postgres.sql("DELETE FROM shards")
        time.sleep(LEASE_S)


@contextmanager
def sandboxed_site() -> Iterator[Site]:
    """The program starts again from its top, in the sandbox. If it fails there, the logs are kept."""
    enter_sandbox()
    try:
        yield Site()
    except (Exception, SystemExit):
        kept = Path(tempfile.mkdtemp(prefix="rig-logs-"))
        for log in SCRATCH.glob("*.log"):
            shutil.copy(log, kept)
        for logs in SCRATCH.glob("*/ray/session_latest/logs"):
            shutil.copytree(logs, kept / logs.relative_to(SCRATCH).parts[0])
        print(f"The logs are in {kept}.", flush=True)
        raise
