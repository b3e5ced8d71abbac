"""The in-cluster vLLM: a `vllm serve` on a private Unix socket, which lives and dies with its replica.

It is a process of its own because vLLM pins versions of FastAPI and Numba that this package cannot use.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from serve_app.adapters.interface import Adapter
from serve_app.adapters.openai import OpenAiAdapter
from serve_app.adapters.service import AdapterService
from serve_app.errors import NoCredentials, ProviderFailed, SetupError
from serve_app.gateway.calls import Target
from serve_app.gateway.credentials import NONE
from serve_app.kit.faults import logger
from serve_app.settings import Settings

POLL_INTERVAL_S = 0.5
MAX_GPU_SHARE = 0.9
NOT_INSTALLED = "vLLM is not installed on its node. Run scripts/setup-vllm there, or set RETENTIVE_VLLM_COMMAND."
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    # Its workers' own ports take no password.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
_WITHHELD = ("RETENTIVE_", "RAY_AUTH_", "VLLM_API_KEY", "PYTHONPATH")


def vllm_command(settings: Settings, socket_path: str, gpus: float) -> list[str]:
    """`gpus` is what Ray has set aside for the replica, so that one number decides both placement and memory."""
    return [
        *settings.vllm_command,
        "serve",
        str(settings.vllm_model),
        f"--uds={socket_path}",
        f"--gpu-memory-utilization={min(gpus or 1, MAX_GPU_SHARE):g}",
        f"--tensor-parallel-size={max(1, int(gpus))}",
        "--max-model-len=auto",
        "--enable-prefix-caching",
        "--disable-uvicorn-access-log",
        *settings.vllm_arguments,
    ]


class VllmService(AdapterService):
    _process: subprocess.Popen[bytes] | None = None

    async def launch(self, gpus: float) -> None:
        """Returns once the model is served. Without vLLM, the rest of the application still deploys."""
        settings = self._settings
        if not settings.vllm_model:
            return
        if not shutil.which(settings.vllm_command[0]):
            logger.warning(NOT_INSTALLED)
            return
        self._private_folder = tempfile.TemporaryDirectory(prefix="vllm-")
        socket_path = str(Path(self._private_folder.name) / "http")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
        # Its compilers, such as ninja, lie beside it.
        path = os.pathsep.join([str(Path(settings.vllm_command[0]).parent), *os.get_exec_path()])
        self._process = subprocess.Popen(
            [
                sys.executable,
                "-I",
                str(Path(__file__).with_name("tether.py")),
                *vllm_command(settings, socket_path, gpus),
            ],
            stdin=subprocess.PIPE,
            env=_ENVIRONMENT | environment | {"PATH": path},
            start_new_session=True,
        )
        self._adapters["vllm"] = adapter = OpenAiAdapter(settings, socket_path)
        while not await _is_serving(adapter):
            self.require_running()
            await asyncio.sleep(POLL_INTERVAL_S)

    def require_running(self) -> None:
        if self._process and self._process.poll() is not None:
            raise SetupError("vLLM has stopped. Its own words are in this replica's log.")

    async def stop(self) -> None:
        await super().stop()
        if self._process:
            await asyncio.to_thread(self._process.communicate)
            self._private_folder.cleanup()

    async def adapter_for(self, target: Target) -> Adapter:
        if "vllm" not in self._adapters:
            raise NoCredentials(NOT_INSTALLED)
        adapter: Adapter = self._adapters["vllm"]
        return adapter


async def _is_serving(adapter: Adapter) -> bool:
    try:
        return bool(await adapter.models(Target("vllm", None, NONE)))
    except ProviderFailed:
        return False
