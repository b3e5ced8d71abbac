"""A Ray cluster with a host for each node, started as docs/operations.md says."""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import yaml

from loadtests.rig.config import PORT
from loadtests.rig.network import Host
from loadtests.rig.sandbox import SCRATCH
from loadtests.rig.waiting import wait_for
from serve_app.cli.processes import processes_of
from serve_app.cli.ray_environment import MARKER, ray_environment
from serve_app.settings import MIB, Settings

_PROGRAMS = Path(sys.executable).parent
# Unless it is told them, a raylet waits 15 s for its agents to choose ports, and on a busy machine then aborts.
_AGENT_PORTS = (
    "--dashboard-agent-grpc-port=7001",
    "--dashboard-agent-listen-port=7002",
    "--metrics-export-port=7003",
    "--runtime-env-agent-port=7004",
)


class Replica(NamedTuple):
    deployment: str
    host: Host
    pid: int


class RayCluster:
    def __init__(self, hosts: list[Host], secrets: dict[str, str]) -> None:
        self.hosts = hosts
        self.head, *self.workers = hosts
        self.urls = [f"http://{host.address}:{PORT}" for host in hosts]
        self._folder = SCRATCH / self.head.name
        self._folder.mkdir()
        private = ray_environment(Settings(data_dir=self._folder / "unused"), self._folder)
        # Each host has all the ports to itself.
        self._environment = {name: value for name, value in private.items() if not name.endswith("_PORT")} | {
            **secrets,
            "RAY_ADDRESS": f"{self.head.address}:6379",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "RAY_enable_worker_prestart": "0",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        self._log = (SCRATCH / f"{self.head.name}.log").open("ab")
        self._operator: subprocess.Popen[str] | None = None
        _finish(self._start_node(self.head))
        self._starts = {host: self._start_node(host) for host in self.workers}
        for start in self._starts.values():
            _finish(start)

    def signal_node(self, host: Host, number: signal.Signals) -> None:
        for process in processes_of(SCRATCH / host.name):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def restart_lost_nodes(self) -> None:
        """Does what a supervisor would: a node that was cut off for too long is declared dead, and ends itself."""
        for host, start in self._starts.items():
            with suppress(psutil.NoSuchProcess):
                if start.poll() is not None and "raylet" not in map(
                    psutil.Process.name, processes_of(SCRATCH / host.name)
                ):
                    self.signal_node(host, signal.SIGKILL)
                    self._starts[host] = self._start_node(host)

    def deploy(self, config: dict[str, Any]) -> None:
        """Returns once Serve has carried it out."""
        (path := self._folder / "config.yaml").write_text(yaml.safe_dump(config))
        _finish(self._launch(self.head, "serve", "run", "--non-blocking", path))
        self._operator = self._operator or self._launch(
            self.head, "python", "-m", "loadtests.rig.operator", stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        wait_for("Serve to deploy", self.is_settled, 600, 0.5)

    def is_settled(self) -> bool:
        status, replicas = self._status()
        return status == "RUNNING" and all(state == "RUNNING" and _is_alive(pid) for _, state, _, pid in replicas)

    def replicas(self, *deployments: str) -> list[Replica]:
        """Those that are serving."""
        hosts = {host.address: host for host in self.hosts}
        found = [
            Replica(name, hosts[address], pid)
            for name, state, address, pid in self._status()[1]
            if name in deployments and state == "RUNNING" and _is_alive(pid)
        ]
        return sorted(found, key=lambda replica: replica.host.name)

    def _status(self) -> tuple[str, list[Any]]:
        print(file=self._operator.stdin, flush=True)
        status, message, replicas = json.loads(self._operator.stdout.readline())
        if status == "DEPLOY_FAILED":
            raise RuntimeError(message)
        return status, replicas

    def _start_node(self, host: Host) -> subprocess.Popen[str]:
        role = ["--address", self._environment["RAY_ADDRESS"]]
        if host == self.head:
            role = ["--head", "--include-dashboard=false", "--no-monitor"]
        place = ["--node-ip-address", host.address, "--temp-dir", SCRATCH / host.name / "ray"]
        options = ["--num-cpus=2", "--num-gpus=0", f"--object-store-memory={100 * MIB}", "--include-log-monitor=false"]
        return self._launch(host, "ray", "start", *role, *place, *options, *_AGENT_PORTS)

    def _launch(self, host: Host, program: str, *arguments: object, **streams: int) -> subprocess.Popen[str]:
        return subprocess.Popen(
            host.command(_PROGRAMS / program, *arguments),
            env=self._environment | {MARKER: str(SCRATCH / host.name)},
            text=True,
            **{"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log} | streams,
        )


def _finish(process: subprocess.Popen[str]) -> None:
    if process.wait(600):
        raise subprocess.CalledProcessError(process.returncode, process.args)


def _is_alive(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
