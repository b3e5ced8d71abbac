"""Times each native route in banks of several sizes, on a fresh `retentive up` with default settings.

python -m loadtests.latency [--sizes 1000 10000 100000] [--clients 64]
"""

import argparse
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from loadtests.client import Client
from loadtests.seeding import Seeder
from loadtests.server import scratch_server
from loadtests.texts import questions, statements
from loadtests.throughput import measure_throughput
from loadtests.timing import Timings

CALLS = 500


class Neighbour:
    """Another tenant, who queries a small bank while the shard does something long."""

    def __init__(self, client: Client) -> None:
        self._client = client
        client.ingest_batch([{"text": text, "user_id": "neighbour"} for text in islice(statements(0), 100)])

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        timings, done = Timings(), threading.Event()

        def ask() -> None:
            for query in islice(questions(0), 100_000):
                timings.time(self._client.query, query=query, user_id="neighbour")
                if done.wait(0.02):
                    return

        asking = threading.Thread(target=ask)
        asking.start()
        try:
            yield
        finally:
            done.set()
            asking.join()
        print(f"  {name:<26}{timings}", flush=True)


def time_bank(client: Client, neighbour: Neighbour, user_id: str, size: int) -> None:
    asked, texts = questions(size), statements(size + 1)

    def report(name: str, call, arguments) -> list:
        timings = Timings()
        answers = [timings.time(call, user_id=user_id, **keywords) for keywords in arguments]
        print(f"  {name:<26}{timings}", flush=True)
        return answers

    def queries(count: int = CALLS, **extra: object):
        return ({"query": query, "top_k": 10, **extra} for query in islice(asked, count))

    with neighbour.timing("neighbour, meanwhile"):
        report("first query (cold)", client.query, queries(1))
    report("query", client.query, queries())
    report("query, tenth by equality", client.query, queries(filters={"team": 3}))
    report("query, half by range", client.query, queries(CALLS // 5, filters={"rank": {"gte": size // 2}}))
    stored = report("ingest", client.ingest, ({"text": text} for text in islice(texts, CALLS)))
    report("forget one", client.forget, ({"memory_id": answer["id"]} for answer in stored))
    report(
        "ingest 30,000 characters", client.ingest, ({"text": " ".join(islice(texts, 400))[:30_000]} for _ in range(3))
    )

    def batch(user_id: str) -> dict:
        return client.ingest_batch([{"text": text, "user_id": user_id} for text in islice(texts, 1000)])

    report("batch of 1,000", batch, [{}] * 3)
    with neighbour.timing("neighbour, meanwhile"):
        report("another batch", batch, [{}])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    with scratch_server() as server:
        server.start()
        key, seeder = server.new_key("benchmark"), Seeder(server)
        for size in arguments.sizes:
            user_id = f"bank-{size}"
            seeder.seed("benchmark", {user_id: size})
            print(f"Bank of {size:,} (milliseconds)")
            client = Client(server.url, key)
            time_bank(client, Neighbour(server.client("neighbour")), user_id, size)
            throughput = measure_throughput(server.port, key, [user_id], arguments.clients, arguments.seconds)
            print(f"  {arguments.clients} clients: {throughput}")
            purge = Timings()
            purge.time(Client(server.url, key).forget, user_id=user_id)
            print(f"  {'forget the user':<26}{purge}", flush=True)


if __name__ == "__main__":
    main()
