"""Runs on a cluster's head. For each line of input, it prints Serve's status and replicas as a line of JSON."""

import json
import sys

import ray
from ray.serve.context import _get_global_client

if __name__ == "__main__":
    # Ray prints its warnings.
    answers, sys.stdout = sys.stdout, sys.stderr
    ray.init(log_to_driver=False)
    for _ in sys.stdin:
        # `serve.status()` does not say where the replicas are.
        [application] = _get_global_client().get_serve_details()["applications"].values()
        replicas = [
            (name, replica["state"], replica.get("node_ip"), replica.get("pid"))
            for name, deployment in application["deployments"].items()
            for replica in deployment["replicas"]
        ]
        print(json.dumps([application["status"], application["message"], replicas]), file=answers, flush=True)
