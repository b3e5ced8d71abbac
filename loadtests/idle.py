"""What idle sockets and blocks cost a server: `python -m loadtests.idle`."""

import argparse
import asyncio
import json
import time

import psycopg
from websockets.asyncio.client import connect

from loadtests.client import Client
from loadtests.server import LocalServer, scratch_server
from serve_app.storage.embedded import EmbeddedPostgres

SETTLE_S = 11
"""Postgres reports an idle connection's counts within ten seconds."""


async def idle_load(server: LocalServer, seconds: float) -> str:
    def counts() -> tuple[float, int]:
        with psycopg.connect(EmbeddedPostgres(server.data_dir).conninfo()) as connection:
            [(transactions,)] = connection.execute("SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database")
        return sum(sum(process.cpu_times()[:2]) for process in processes), int(transactions)

    await asyncio.sleep(SETTLE_S)
    processes = server.replicas("Ingress") + server.replicas("Metadata")
    cpu_s, transactions = counts()
    await asyncio.sleep(seconds)
    later_cpu_s, later_transactions = counts()
    resident_mb = sum(replica.memory_info().rss for replica in server.replicas("Ingress")) / 2**20
    return (
        f"{(later_transactions - transactions) / seconds:.1f} transactions/s; ingress and Metadata at "
        f"{(later_cpu_s - cpu_s) / seconds:.1%} of a core; ingress {resident_mb:.0f} MB"
    )


async def measure(server: LocalServer, count: int, seconds: float) -> None:
    key = server.new_key("benchmark")
    client, url = Client(server.url, key), f"{server.url.replace('http', 'ws')}/api/ws?token={key}"
    print("With none:", await idle_load(server, seconds))
    for number in range(count):
        client.call("POST", "/api/blocks", {"name": f"b{number}", "adapter": {"provider": "ollama", "model": "m"}})
        if number % 2:
            client.call("POST", f"/api/blocks/b{number}/start")
    sockets = [await connect(url, proxy=None, ping_interval=None) for _ in range(count)]
    for number, socket in enumerate(sockets):
        await socket.send(json.dumps({"type": "subscribe", "block": f"b{number}"}))
        await socket.recv()
    print(f"With {count:,} sockets and blocks, half of them started:", await idle_load(server, seconds))
    started = time.perf_counter()
    listed = client.call("GET", "/api/blocks")["blocks"]
    print(f"Listing {len(listed):,} blocks: {(time.perf_counter() - started) * 1000:.0f} ms")
    await asyncio.gather(*(socket.close() for socket in sockets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    with scratch_server() as server:
        server.start()
        asyncio.run(measure(server, options.count, options.seconds))


if __name__ == "__main__":
    main()
