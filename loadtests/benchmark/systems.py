"""Starts everything that is timed: Retentive with its four interfaces, and each peer that is installed."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from loadtests.benchmark.interfaces.commands import Commands
from loadtests.benchmark.interfaces.mcp_tools import McpTools
from loadtests.benchmark.interfaces.native import Native
from loadtests.benchmark.results import CLI, MCP, MEM0_CLIENT, NATIVE, OUR_ENCODER
from loadtests.benchmark.worker import CHECKOUT, InProcess, Timed, Worker, worker
from loadtests.listening import listening
from loadtests.server import free_port, scratch_server

MEM0 = "Mem0 library"
PEERS = {
    MEM0: "mem0_library:Mem0Library",
    "pgvector": "postgres:Postgres",
    "Redis": "redis_vectors:RedisVectors",
}
MAX_MEM0_SIZE = 10_000


@dataclass(frozen=True)
class Contender:
    name: str
    host: InProcess | Worker
    has_our_encoder: bool | None = None
    """None for Retentive itself."""

    @property
    def is_peer(self) -> bool:
        return self.has_our_encoder is not None

    def call(self, method: str, *arguments: object) -> Timed:
        if self.is_peer:
            self.host.call("choose_encoder", self.has_our_encoder)
        return self.host.call(method, *arguments)

    def ask(self, method: str, *arguments: object) -> dict:
        return self.call(method, *arguments).answer


class Systems:
    def __init__(self, stack: ExitStack, peers: list[str]) -> None:
        port = free_port()
        stack.enter_context(listening([sys.executable, "-m", "loadtests.mock_provider", str(port)], port))
        self.server = stack.enter_context(scratch_server(OLLAMA_BASE_URL=f"http://127.0.0.1:{port}/v1"))
        self.native = Contender(NATIVE, InProcess(Native()))
        self.interfaces = [
            self.native,
            Contender(MCP, InProcess(McpTools())),
            Contender(CLI, InProcess(Commands(self.server.folder))),
        ]
        self._stack, self._keys, self._peers = stack, {}, {}
        self.not_run = {name: "left out by --peers" for name in PEERS if name not in peers}
        self.server.start()
        if client := self._worker(MEM0_CLIENT, "clients", "interfaces.mem0_client:Mem0Client"):
            self.interfaces.insert(1, Contender(MEM0_CLIENT, client))
        with ThreadPoolExecutor() as threads:
            hosts = threads.map(lambda name: self._worker(name, "peers", f"peers.{PEERS[name]}"), peers)
            self._peers = {name: host for name, host in zip(peers, hosts, strict=True) if host}

    def peers(self, size: int, *, both_encoders: bool = True) -> list[Contender]:
        return [
            Contender(name + (OUR_ENCODER if is_ours else ""), host, is_ours)
            for name, host in self._peers.items()
            if name != MEM0 or size <= MAX_MEM0_SIZE
            for is_ours in ((False, True) if both_encoders else (False,))
        ]

    def key(self, tenant: str) -> str:
        if tenant not in self._keys:
            self._keys[tenant] = self.server.new_key(tenant)
        return self._keys[tenant]

    def use(self, tenant: str, user_id: str) -> None:
        """Points every interface at that user."""
        for interface in self.interfaces:
            interface.call("use", self.server.url, self.key(tenant), user_id)

    def _worker(self, name: str, kind: str, system: str) -> Worker | None:
        environment = CHECKOUT / f".venv-{kind}"
        if not (environment / ".installed").exists():
            self.not_run[name] = f"not installed; run scripts/setup-{kind}"
            return None
        folder = self.server.folder / system.partition(":")[2]
        return self._stack.enter_context(worker(environment, f"{__package__}.{system}", folder))
