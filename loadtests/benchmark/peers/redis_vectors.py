"""Redis's vector sets, with their default 8-bit HNSW. Its log is synced before each reply, which is not the default."""

import json
import subprocess
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from loadtests.benchmark.bank import Bank
from loadtests.benchmark.peers.vector_store import SERVERS, VectorStore
from loadtests.benchmark.rows import TOP_K, Narrowing, Row
from serve_app.kit.arrays import Floats

KEY = "memories"
EXPORT_PAGE = 1000


class RedisVectors(VectorStore):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.store = folder / "appendonlydir"
        address = str(folder / "socket")
        self._db = redis.Redis(unix_socket_path=address, protocol=2, socket_timeout=None, retry=Retry(NoBackoff(), 0))
        self.start()

    def build(self, bank: Bank) -> None:
        self.erase()
        self._db.config_set("auto-aof-rewrite-percentage", 0)
        for part in bank.parts():
            self.insert(part.rows, part.vectors)
        # A rewritten log holds the graph itself, so a restart need not build it again.
        self._db.bgrewriteaof()
        while self._db.info("persistence")["aof_rewrite_in_progress"]:
            time.sleep(0.05)

    def wake(self, text: str, narrowing: Narrowing) -> dict:
        """Redis loads its data as it starts."""
        self.start()
        return self.query(text, narrowing)

    def search(self, vector: Floats, narrowing: Narrowing) -> list[int]:
        # One client is served soonest without the hop to another thread.
        options = ["WITHATTRIBS", "COUNT", TOP_K, "NOTHREAD"]
        if narrowing.team is not None:
            options += "FILTER", f".team == {narrowing.team}"
        elif narrowing.least_rank is not None:
            options += "FILTER", f".rank >= {narrowing.least_rank}"
        found = self._db.execute_command("VSIM", KEY, "FP32", vector.tobytes(), *options)
        return [json.loads(attributes)["number"] for attributes in found[1::2]]

    def insert(self, rows: list[Row], vectors: Floats) -> list[int]:
        ids = list(islice(self.ids, len(rows)))
        self._run(list(map(_adding, ids, rows, vectors)))
        return ids

    def replace(self, row_id: int, row: Row, vector: Floats) -> None:
        self._run([_adding(row_id, row, vector)])

    def remove(self, ids: list[int]) -> None:
        self._run([("VREM", KEY, row_id) for row_id in ids])

    def erase(self) -> None:
        self._db.unlink(KEY)

    def export(self) -> None:
        start = b"-"
        while ids := self._db.execute_command("VRANGE", KEY, start, "+", EXPORT_PAGE):
            self._run([("VGETATTR", KEY, row_id) for row_id in ids])
            start = b"(" + ids[-1]

    def stop(self) -> None:
        self._db.connection_pool.disconnect()
        self._server.terminate()
        self._server.wait()

    chill = close = stop

    def _run(self, commands: list[tuple]) -> list:
        pipeline = self._db.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return pipeline.execute()

    def start(self) -> None:
        options = ["--port", "0", "--unixsocket", "socket", "--appendonly", "yes", "--appendfsync", "always"]
        command = [SERVERS / "redis-server", *options, "--save", ""]
        self._server = subprocess.Popen(command, cwd=self.store.parent, stdout=subprocess.DEVNULL)
        while self._server.poll() is None:
            with suppress(redis.ConnectionError):
                self._db.exists(KEY)
                return
            time.sleep(0.002)
        raise RuntimeError("Redis did not start.")


def _adding(row_id: int, row: Row, vector: Floats) -> tuple:
    return "VADD", KEY, "FP32", vector.tobytes(), row_id, "SETATTR", json.dumps(row.metadata | {"text": row.text})
