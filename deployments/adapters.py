from collections.abc import AsyncGenerator
from typing import Any

import ray
from ray.util import get_node_ip_address

from deployments.handles import Handle, open_vault, remote
from serve_app.adapters.service import AdapterService
from serve_app.gateway.calls import Invitation
from serve_app.settings import Settings, load_settings


class _Host:
    _service: AdapterService

    async def _listen(self, settings: Settings, metadata: Handle) -> None:
        vault = await open_vault(settings, remote(metadata))
        await self._service.start(vault.link_authority, ray.get_runtime_context().get_node_id(), get_node_ip_address())

    async def attend(self) -> AsyncGenerator[Invitation]:
        async for invitation in self._service.attend():
            yield invitation

    async def __del__(self) -> None:
        await self._service.stop()


class Adapters(_Host):
    async def __init__(self, config_args: dict[str, Any], metadata: Handle) -> None:  # type: ignore[misc]
        settings = load_settings(config_args)
        self._service = AdapterService(settings)
        await self._listen(settings, metadata)


class Vllm(_Host):
    async def __init__(self, config_args: dict[str, Any], metadata: Handle) -> None:  # type: ignore[misc]
        # Imported here, so that whoever binds the graph does not load the OpenAI SDK.
        from serve_app.adapters.vllm import VllmService

        settings = load_settings(config_args)
        self._service = self._vllm = VllmService(settings)
        await self._listen(settings, metadata)
        await self._vllm.launch(ray.get_runtime_context().get_assigned_resources().get("GPU", 0))

    async def check_health(self) -> None:
        self._vllm.require_running()
