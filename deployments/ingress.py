import pickle
from typing import Any

import ray
from fastapi import FastAPI
from ray import serve

from deployments.handles import Handle, attending, open_vault, remote
from serve_app.gateway.service import AdapterHosts
from serve_app.http.app import build_app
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
        """`shards` only puts them in the graph: requests reach them over the direct link."""
        self._settings = load_settings(config_args)
        self._metadata = remote(metadata)
        self._adapters = AdapterHosts(attending(adapters), attending(vllm))
        self._plugins = pickle.loads(plugins) if plugins else None
        self._vault = await open_vault(self._settings, self._metadata)

    def __serve_build_asgi_app__(self) -> FastAPI:
        node_id = ray.get_runtime_context().get_node_id()
        return build_app(
            self._settings, self._vault, self._metadata, self._adapters, node_id, _count_replicas, self._plugins
        )


def _count_replicas() -> int:
    return serve.get_replica_context().world_size or 1
