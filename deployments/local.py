"""Runs `configs/dev.yaml` on a Ray of its own, until standard input closes. `retentive up` starts this.

The first line of that input holds an embedding program's plug-ins, if there are any.
"""

import gc
import os
import signal
import sys
import tempfile
import threading
from base64 import b64decode
from pathlib import Path
from typing import Any

import yaml

from serve_app.settings import MIB, Settings, load_settings

DEV_CONFIG = Path(__file__).parent.parent / "configs" / "dev.yaml"
VLLM_GPU_PERCENT = 60


def deployment_options(application: dict[str, Any], settings: Settings) -> dict[str, dict[str, Any]]:
    options = {entry["name"]: {k: v for k, v in entry.items() if k != "name"} for entry in application["deployments"]}
    for name, count in (("IndexShard", settings.shards), ("Ingress", settings.ingress_replicas)):
        options[name]["num_replicas"] = count or options[name]["num_replicas"]
    options["Encoder"]["autoscaling_config"] = dict.fromkeys(
        ("min_replicas", "max_replicas"), settings.encoder_replicas
    )
    if settings.vllm_model:
        options["Vllm"]["autoscaling_config"] = {"min_replicas": 1, "max_replicas": 1}
    if settings.device == "cuda":
        for_vllm = VLLM_GPU_PERCENT if settings.vllm_model else 0
        each = (100 - for_vllm) // (options["IndexShard"]["num_replicas"] + settings.encoder_replicas)
        for name, percent in (("IndexShard", each), ("Encoder", each), ("Vllm", for_vllm)):
            options[name]["ray_actor_options"] = {**options[name]["ray_actor_options"], "num_gpus": percent / 100}
    return options


def main(host: str, port: int) -> None:
    config = yaml.safe_load(DEV_CONFIG.read_text())
    [application] = config["applications"]
    # Set before Ray is imported, and inherited by all of it, which starts quicker than a runtime_env.
    os.environ.update(application["runtime_env"]["env_vars"] | os.environ.copy())
    if sys.platform != "linux":
        os.environ.update(RAY_SERVE_ENABLE_HA_PROXY="0", RAY_SERVE_ENABLE_DIRECT_INGRESS="0")

    plugins = b64decode(sys.stdin.buffer.readline()) or None
    deployed = threading.Event()
    watcher = threading.Thread(target=_watch_parent, args=(deployed,), daemon=True)
    watcher.start()

    # Everything waits for this process, and collections would take a fifth of its imports' time.
    gc.set_threshold(100_000)
    import ray

    ray.init(address="local", include_dashboard=False, object_store_memory=256 * MIB, log_to_driver=False)
    # Only now, while Ray's first workers start.
    from ray import serve

    from deployments.app import bind

    serve.start(http_options={"host": host, "port": port}, logging_config=config["logging_config"])
    graph = bind(application["args"], deployment_options(application, load_settings(application["args"])), plugins)
    try:
        serve.run(graph, name=application["name"], logging_config=application["logging_config"])
    except RuntimeError:
        # Serve's own error names the deployment, but not what went wrong in it.
        deployments = serve.status().applications[application["name"]].deployments.values()
        sys.exit("\n".join(deployment.message for deployment in deployments if deployment.status == "DEPLOY_FAILED"))
    deployed.set()
    (Path(tempfile.gettempdir()) / "deployed").touch()
    watcher.join()
    serve.shutdown()
    ray.shutdown()


def _watch_parent(deployed: threading.Event) -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    if not deployed.is_set():
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
