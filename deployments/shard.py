import asyncio
import gc
from typing import Any

import ray
from ray.util import get_node_ip_address

from deployments.handles import Handle, open_vault, remote
from deployments.reports import replica_name
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.monitoring.metrics import Report
from serve_app.settings import load_settings


class IndexShard:
    async def __init__(  # type: ignore[misc]
        self, config_args: dict[str, Any], metadata: Handle, bulk_encoder: Handle
    ) -> None:
        # Imported here, so that only a shard loads Numba, and not whoever binds the graph.
        from serve_app.shard.service import ShardService

        # A full collection visits every list of every bank, and all tenants wait. Banks leave by reference count.
        gc.set_threshold(2_000, 5, 10_000)
        settings = load_settings(config_args)
        encoder = await asyncio.to_thread(lambda: TextEncoder(prepare_model(settings)))
        # The first run allocates its buffers and threads.
        encoder.queries(["warm up"])
        vault = await open_vault(settings, remote(metadata))
        self._service = ShardService(settings, vault, encoder, remote(bulk_encoder))
        await self._service.start(ray.get_runtime_context().get_node_id(), get_node_ip_address())

    async def report_metrics(self) -> Report:
        return self._service.report(replica_name())

    async def check_health(self) -> None:
        if not self._service.leases.is_running():
            raise RuntimeError("The shard no longer renews its leases.")

    async def __del__(self) -> None:
        await self._service.stop()
