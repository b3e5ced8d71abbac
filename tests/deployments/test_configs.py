"""Both configs, under a real `serve run`."""

import json
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from deployments.app import build
from deployments.local import deployment_options
from loadtests.client import Client
from loadtests.server import LocalServer
from serve_app.cli.processes import processes_of
from serve_app.cli.ray_environment import ray_environment
from serve_app.errors import SetupError
from serve_app.settings import Settings
from tests.support.chats import STAND_IN_VLLM, request
from tests.support.waiting import wait_until

CONFIGS = Path(__file__).parents[2] / "configs"


def read_config(name: str) -> dict:
    return yaml.safe_load((CONFIGS / name).read_text())


@contextmanager
def serve_run(name: str, server: LocalServer, **variables: str) -> Iterator[None]:
    """With the example plug-in, one replica of each deployment, and on a free port on loopback."""
    config = read_config(name)
    config["http_options"] = {"host": "127.0.0.1", "port": server.port}
    config["applications"][0]["args"] |= {
        "routers": {"/notes": "examples.notes:router"},
        "public_paths": ["/notes/hello"],
    }
    for entry in config["applications"][0]["deployments"]:
        if "num_replicas" in entry:
            entry["num_replicas"] = 1
    (server.folder / name).write_text(yaml.safe_dump(config))
    environment = ray_environment(Settings(data_dir=server.data_dir), server.run_dir) | variables
    log = server.folder / "serve.log"
    with log.open("wb") as output:
        command = [Path(sys.executable).with_name("serve"), "run", "--address", "local", server.folder / name]
        serving = subprocess.Popen(command, env=environment, stdout=output, stderr=output)

    def healthy() -> bool:
        assert serving.poll() is None, log.read_text()
        try:
            return httpx.get(f"{server.url}/health").status_code == 200
        except httpx.TransportError:
            return False

    try:
        wait_until(healthy, 300)
        yield
    finally:
        serving.kill()
        server.kill()
        serving.wait()


def store_and_find(client: Client) -> None:
    client.ingest_batch([{"text": f"User {n} keeps bees", "user_id": n} for n in range(12)])

    assert [result["text"] for result in client.query(query="honey", user_id=7)["results"]] == ["User 7 keeps bees"]


def test_dev_starts_its_own_postgres_behind_haproxy(unstarted_server: LocalServer) -> None:
    with serve_run("dev.yaml", unstarted_server):
        store_and_find(client := unstarted_server.client())
        assert client.call("GET", "/notes/teams/7?about=honey") == ["User 7 keeps bees"]
        assert httpx.get(f"{unstarted_server.url}/notes/hello").json() == {"hello": "world"}
        assert "\n    nosplice" in next(unstarted_server.run_dir.glob("proxy/**/haproxy.cfg")).read_text()
        assert "haproxy" in [process.name() for process in processes_of(unstarted_server.run_dir)]


def test_prod_runs_on_an_outside_postgres(tmp_path: Path, settings: Settings) -> None:
    secrets = {
        "RETENTIVE_DATABASE_URL": settings.database_url.get_secret_value(),
        "RETENTIVE_ROOT_KEY": settings.root_key.get_secret_value(),
    }
    server = LocalServer(tmp_path, **secrets)
    # Ray is told of the machine that the config asks for, and the work is done on the CPU.
    machine = {
        "RAY_OVERRIDE_RESOURCES": '{"CPU": 10, "GPU": 1}',
        "RAY_enable_worker_prestart": "0",
        "RETENTIVE_DEVICE": "cpu",
        "RETENTIVE_VLLM_COMMAND": shlex.join(STAND_IN_VLLM),
    }
    try:
        with serve_run("prod.yaml", server, **secrets, **machine):
            store_and_find(client := server.client())
            said = client.call("POST", "/v1/chat", request("vllm"))["message"]["content"]
            assert {"--gpu-memory-utilization=0.5", "--tool-call-parser=hermes"} <= set(json.loads(said)["arguments"])
            assert not server.data_dir.exists()
    finally:
        server.remove()


def test_prod_fits_ten_cores_and_one_gpu() -> None:
    needs: Counter[str] = Counter()
    for entry in read_config("prod.yaml")["applications"][0]["deployments"]:
        for _ in range(entry.get("num_replicas") or entry["autoscaling_config"]["min_replicas"]):
            needs.update(entry["ray_actor_options"])

    assert needs["num_cpus"] <= 10
    assert round(needs["num_gpus"], 4) <= 1


def test_both_configs_build_the_same_graph() -> None:
    dev, prod = (read_config(name)["applications"][0] for name in ("dev.yaml", "prod.yaml"))

    assert dev["import_path"] == prod["import_path"]
    assert [entry["name"] for entry in dev["deployments"]] == [entry["name"] for entry in prod["deployments"]]


@pytest.mark.parametrize(("vllm_model", "each", "vllm"), [(None, 0.33, 0), ("org/model", 0.13, 0.6)])
def test_up_shares_one_gpu_between_its_shards_the_encoder_and_vllm(
    vllm_model: str | None, each: float, vllm: float
) -> None:
    settings = Settings(device="cuda", shards=2, vllm_model=vllm_model)
    options = deployment_options(read_config("dev.yaml")["applications"][0], settings)
    shares = {name: entry["ray_actor_options"].get("num_gpus", 0) for name, entry in options.items()}

    assert shares == {"Ingress": 0, "IndexShard": each, "Encoder": each, "Metadata": 0, "Adapters": 0, "Vllm": vllm}


def test_up_shares_the_gpu_among_its_encoders() -> None:
    options = deployment_options(
        read_config("dev.yaml")["applications"][0], Settings(device="cuda", encoder_replicas=4)
    )

    assert options["Encoder"]["autoscaling_config"] == {"min_replicas": 4, "max_replicas": 4}
    assert options["Encoder"]["ray_actor_options"]["num_gpus"] == 0.2


@pytest.mark.parametrize(
    ("args", "fault"),
    [({"root_key": "x"}, "RETENTIVE_ROOT_KEY on each node"), ({"modle": "x"}, "`modle` .* \\(`model` is")],
)
def test_a_secret_or_unknown_setting_in_a_config_is_refused(args: dict, fault: str) -> None:
    with pytest.raises(SetupError, match=fault):
        build(args)
