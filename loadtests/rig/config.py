"""`configs/prod.yaml`, scaled down to a few CPU cores."""

from pathlib import Path
from typing import Any

import yaml

PROD_CONFIG = Path(__file__).parents[2] / "configs" / "prod.yaml"
PORT = 8420


def small_config(*, ingress: int, shards: int, metadata: int, encoders: int = 1, release: str = "1") -> dict[str, Any]:
    """`encoders` is the most that there may be. Another `release` replaces every replica, as new code would."""
    config = yaml.safe_load(PROD_CONFIG.read_text())
    [application] = config["applications"]
    application["args"] = {"standalone": False, "device": "cpu"}
    tuning = config["controller_options"]["runtime_env"]["env_vars"]
    tuning |= {
        "RAY_SERVE_HAPROXY_NBTHREAD": "1",
        "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "30",
        "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.25",
        "RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S": "5",
    }
    application["runtime_env"] = {"env_vars": tuning | {"RELEASE": release}}
    deployments = {entry["name"]: entry for entry in application["deployments"]}
    for entry in deployments.values():
        entry["ray_actor_options"] = {"num_cpus": 0.1}
    for name, count in (("Ingress", ingress), ("IndexShard", shards), ("Metadata", metadata)):
        # As docs/operations.md advises for a cluster of several nodes.
        deployments[name] |= {"num_replicas": count, "max_replicas_per_node": 1}
    deployments["Encoder"]["autoscaling_config"] |= {
        "max_replicas": encoders,
        "look_back_period_s": 12,
        "downscale_delay_s": 5,
    }
    for name in ("Adapters", "Vllm"):
        deployments[name].pop("num_replicas", None)
        deployments[name]["autoscaling_config"] = {"min_replicas": 0, "max_replicas": 1}
    return config
