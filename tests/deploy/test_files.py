"""The files under deploy/ must keep up with the product. They are not run here: that takes Docker or Kubernetes."""

import re
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]


def read(path: str) -> str:
    return (ROOT / path).read_text()


def test_the_ray_service_runs_prod_yaml_on_the_locked_ray() -> None:
    service = yaml.safe_load(read("deploy/kuberay/ray-service.yaml"))["spec"]

    assert service["serveConfigV2"] == read("configs/prod.yaml"), "run scripts/kuberay"
    assert f"\nray=={service['rayClusterConfig']['rayVersion']}\n" in read("requirements/gpu.lock")


def test_its_workers_have_room_for_every_replica_and_its_policy_covers_every_pod() -> None:
    cluster = yaml.safe_load(read("deploy/kuberay/ray-service.yaml"))["spec"]["rayClusterConfig"]
    policy, config = (
        yaml.safe_load(read("deploy/kuberay/network-policy.yaml")),
        yaml.safe_load(read("configs/prod.yaml")),
    )
    [workers], [application] = cluster["workerGroupSpecs"], config["applications"]

    def needed(resource: str) -> float:
        return sum(
            (box.get("num_replicas") or box["autoscaling_config"]["min_replicas"])
            * box["ray_actor_options"].get(resource, 0)
            for box in application["deployments"]
        )

    gpus = workers["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]
    assert needed("num_cpus") <= workers["replicas"] * int(workers["rayStartParams"]["num-cpus"])
    assert round(needed("num_gpus"), 4) <= workers["replicas"] * int(gpus)
    for pod in (cluster["headGroupSpec"]["template"], workers["template"]):
        assert pod["metadata"]["labels"] == policy["spec"]["podSelector"]["matchLabels"]
        assert {"name": "serve", "containerPort": config["http_options"]["port"]} in pod["spec"]["containers"][0][
            "ports"
        ]


def test_compose_publishes_only_its_proxy() -> None:
    services = yaml.safe_load(read("deploy/compose/compose.yaml"))["services"]

    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]


def test_the_image_is_given_every_package_of_the_wheel() -> None:
    packages = tomllib.loads(read("pyproject.toml"))["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]

    assert set(packages) <= set(re.findall(r"^!(.+)", read(".dockerignore"), re.MULTILINE))
