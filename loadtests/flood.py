"""One tenant's queries while another sends all that it can, on a fresh `retentive up`.

python -m loadtests.flood [--clients 256] [--seconds 20]
"""

import argparse
import asyncio
import os
import random
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context

import aiohttp

from loadtests.blends import Seeder
from loadtests.client import Client
from loadtests.server import scratch_server
from loadtests.texts import questions, statements
from loadtests.timing import Timings

BANK = 1_000
COLD_BANKS = 100
BUDGET_BYTES = 60 * 10**6
"""Too little for the cold banks, so that they stay cold."""
RAMP_S = 2

Call = tuple[str, dict]


def calls_of(kind: str) -> Iterator[Call]:
    seed = random.randrange(2**30)
    asked, texts = questions(seed), statements(seed)
    for number in count():
        user = {"user_id": f"{kind}{number % 8}"}
        match kind:
            case "queries":
                yield "/v1/blink/query", {"query": next(asked), "user_id": "cold0"}
            case "cold queries":
                yield "/v1/blink/query", {"query": next(asked), "user_id": f"cold{number % COLD_BANKS}"}
            case "ingests":
                yield "/v1/blink/ingest", {"text": next(texts), **user}
            case "batches":
                yield "/v1/blink/ingest/batch", {"memories": [{"text": text, **user} for text in islice(texts, 20)]}
            case "lists":
                yield "/v2/memories/?page_size=100", {"filters": {"user_id": "cold0"}}


def flood(url: str, key: str, kind: str, clients: int, seconds: float) -> float:
    """Returns the answers a second."""
    # The clients stand for other machines, and should not take the server's cores.
    os.nice(19)
    calls, answered, deadline = calls_of(kind), [], time.monotonic() + seconds

    async def send(session: aiohttp.ClientSession) -> None:
        while time.monotonic() < deadline:
            path, body = next(calls)
            async with session.post(path, json=body) as response:
                response.raise_for_status()
                await response.read()
            answered.append(time.monotonic() < deadline)

    async def send_all() -> None:
        headers, connector = {"Authorization": f"Bearer {key}"}, aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(url, headers=headers, connector=connector) as session:
            await asyncio.gather(*(send(session) for _ in range(clients)))

    asyncio.run(send_all())
    return sum(answered) / seconds


def ask(client: Client, seconds: float, timings: Timings) -> None:
    deadline = time.monotonic() + seconds
    for query in questions(random.randrange(2**30)):
        timings.time(client.query, query=query, user_id="calm")
        time.sleep(random.uniform(0.01, 0.04))
        if time.monotonic() > deadline:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--kinds", nargs="+", default=["queries", "ingests", "batches", "lists", "cold queries"])
    arguments = parser.parse_args()
    with (
        scratch_server(RETENTIVE_SHARD_RAM_BYTES=str(BUDGET_BYTES)) as server,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        server.start()
        calm, key, seeder = server.client("calm"), server.new_key("flood"), Seeder(server)
        seeder.seed("calm", {"calm": BANK})
        seeder.seed("flood", {f"cold{n}": BANK for n in range(COLD_BANKS if "cold queries" in arguments.kinds else 1)})
        pool.submit(flood, server.url, key, "queries", 1, 1).result()
        ask(calm, 1, Timings())
        alone, floods = Timings(), {}
        for kind in arguments.kinds:
            ask(calm, arguments.seconds / 2, alone)
            flooding = pool.submit(flood, server.url, key, kind, arguments.clients, arguments.seconds + RAMP_S)
            time.sleep(RAMP_S)
            ask(calm, arguments.seconds, timings := Timings())
            floods[f"Beside {flooding.result():,.0f} {kind} a second"] = timings
        for name, timings in {"Alone": alone, **floods}.items():
            print(f"{name:<36}{timings}")


if __name__ == "__main__":
    main()
