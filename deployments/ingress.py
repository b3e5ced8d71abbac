import gc
import pickle
from functools import partial
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve

from deployments.handles import Handle, attending, open_vault, remote
from deployments.reports import gather_reports, replica_name
from serve_app.gateway.service import AdapterHosts
from serve_app.ingress.app import build_app
from serve_app.monitoring.metrics import Report
from serve_app.monitoring.scrape import Peers, Scraper
from serve_app.settings import load_settings


@serve.ingress()
class Ingress:
    async def __init__(  # type: ignore[misc]
        self,
        config_args: dict[str, Any],
        metadata: Handle,
        shards: Handle,
        adapters: Handle,
        vllm: Handle,
        plugins: bytes | None,
    ) -> None:
        """`shards` is only asked for metrics: requests reach them over the direct link."""
        # A collection visits every waiting request. At the default, a queue that only wavers would set them off.
        gc.set_threshold(20_000)
        self._settings = load_settings(config_args)
        self._metadata = remote(metadata)
        own = serve.get_replica_context()
        ingresses = serve.get_deployment_handle(own.deployment, own.app_name)
        self._peers = Peers(replica_name(), partial(gather_reports, (ingresses, shards, metadata)))
        self._adapters = AdapterHosts(attending(adapters), attending(vllm))
        self._plugins = pickle.loads(plugins) if plugins else None
        self._vault = await open_vault(self._settings, self._metadata)

    def __serve_build_asgi_app__(self) -> FastAPI:
        node_id = ray.get_runtime_context().get_node_id()
        parts = self._settings, self._vault, self._metadata, self._adapters
        app = build_app(*parts, node_id, _count_replicas, self._peers, self._plugins, server_sends_id=True)
        self._scraper: Scraper = app.state.scraper
        return app

    async def report_metrics(self) -> Report:
        return self._scraper.own_report()


def _count_replicas() -> int:
    return serve.get_replica_context().world_size or 1
