"""Times the Mem0 routes beside what each is held to, at one plain HTTP client, on a fresh `retentive up`.

python -m loadtests.mem0_routes [--large 1000000] [overhead reads batch across export others]
"""

import argparse
import http.client
import json
import random
import statistics
import threading
import time
from collections.abc import Callable
from itertools import islice

from loadtests.client import Client
from loadtests.seeding import Seeder
from loadtests.server import LocalServer, scratch_server
from loadtests.texts import questions, statements
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.settings import load_settings


def compare(title: str, rounds: int, calls: dict[str, Callable[[], object]]) -> None:
    """The calls take turns, so that a drift in the machine's speed reaches all alike. Ratios are to the first."""
    times_ms, order, chance = {name: [] for name in calls}, list(calls), random.Random(0)
    for _ in range(rounds):
        chance.shuffle(order)
        for name in order:
            started = time.perf_counter()
            calls[name]()
            times_ms[name].append((time.perf_counter() - started) * 1000)
    medians = {name: statistics.median(times) for name, times in times_ms.items()}
    print(title)
    for name, median in medians.items():
        print(f"  {name:<44}{median:>10.2f} ms{median / next(iter(medians.values())):>8.2f} x", flush=True)


class Benchmarks:
    def __init__(self, server: LocalServer, large: int) -> None:
        self._server, self._large, self._seeder = server, large, Seeder(server)
        self._keys: dict[str, str] = {}
        self._asked, self._said = questions(1), statements(1)

    def tenant(self, name: str, sizes: dict[str, int]) -> Client:
        if name not in self._keys:
            self._keys[name] = self._server.new_key(name)
            self._seeder.seed(name, sizes, agent_id="bot")
        return Client(self._server.url, self._keys[name])

    def overhead(self) -> None:
        client = self.tenant("overhead", {"ana": 10_000})

        def search(version: str) -> Callable[[], object]:
            body = {"filters": {"AND": [{"user_id": "ana"}]}, "top_k": 10, "threshold": 0}
            return lambda: client.call("POST", f"/{version}/memories/search/", body | {"query": next(self._asked)})

        def add(*reply: dict) -> object:
            messages = [{"role": "user", "content": next(self._said)}, *reply]
            return client.call("POST", "/v3/memories/add/", {"messages": messages, "user_id": "ana"})

        native_query = lambda: client.query(query=next(self._asked), user_id="ana", top_k=10)  # noqa: E731
        compare("Search, bank of 10,000", 1000, {"native": native_query, "v2": search("v2"), "v3": search("v3")})
        adds = {
            "native": lambda: client.ingest(text=next(self._said), user_id="ana"),
            "v3, classified": add,
            "v3, classified, with the assistant's reply": lambda: add(
                {"role": "assistant", "content": next(self._said)}
            ),
        }
        compare("Add", 1000, adds)

    def _sized(self) -> dict[str, Client]:
        shapes = {
            "1,000": {"u0": 1000},
            f"{self._large:,}, half of them one user's": {"u0": self._large // 2}
            | {f"u{n + 1}": 100 for n in range(self._large // 200)},
        }
        for name, sizes in shapes.items():
            self.tenant(name, sizes)
        return {name: self.tenant(name, {}) for name in shapes}

    def reads(self) -> None:
        clients, chance = self._sized(), random.Random(0)

        def getter(client: Client) -> Callable[[], object]:
            ids = [each["id"] for each in client.call("GET", "/v1/memories/?page_size=1000")["results"]]
            return lambda: client.call("GET", f"/v1/memories/{chance.choice(ids)}/")

        compare("Get, in a tenant of", 500, {name: getter(client) for name, client in clients.items()})
        for title, path in (("the project", "/v1/memories/"), ("one user", "/v1/memories/?user_id=u0")):
            pages = {name: lambda c=client, p=path: c.call("GET", p) for name, client in clients.items()}
            compare(f"First page of {title}, in a tenant of", 200, pages)

    def batch(self) -> None:
        client, encoder = self.tenant("batch", {}), TextEncoder(prepare_model(load_settings()), bulk=True)

        def texts() -> list[str]:
            return list(islice(self._said, 1000))

        def ingest(users: int) -> list[str]:
            memories = [{"text": text, "user_id": f"u{n % users}"} for n, text in enumerate(texts())]
            return [each["id"] for each in client.ingest_batch(memories)["results"]]

        def update(ids: list[str]) -> Callable[[], object]:
            def items() -> list[dict]:
                return [{"memory_id": id_, "text": text} for id_, text in zip(ids, texts(), strict=True)]

            return lambda: client.call("PUT", "/v1/batch/", {"memories": items()})

        calls = {
            "encoding alone": lambda: encoder.documents(texts()),
            "batch update, one user": update(ingest(1)),
            "batch update, 100 users": update(ingest(100)),
            "native batch ingest": lambda: ingest(1),
            "add of 1,000 turns, classified": lambda: client.call(
                "POST", "/v3/memories/add/", {"messages": texts(), "user_id": "t"}
            ),
        }
        compare("A batch of 1,000", 5, calls)

    def across(self) -> None:
        self.tenant("one", {"ana": 100_000})
        many, one = self.tenant("many", {f"u{n}": 100 for n in range(1000)}), self.tenant("one", {})

        def search(client: Client, **filters: str) -> Callable[[], object]:
            return lambda: client.call("POST", "/v2/memories/search/", {"query": next(self._asked), "filters": filters})

        calls = {
            "one user of 100,000": search(one, user_id="ana"),
            "1,000 users of 100, by wildcard": search(many, user_id="*"),
            "1,000 users of 100, by agent": search(many, agent_id="bot"),
        }
        compare("Search, cold", 1, dict(islice(calls.items(), 2)))
        compare("Search, warm", 200, calls)

    def export(self) -> None:
        replicas = [
            replica for name in ("Ingress", "IndexShard", "Metadata") for replica in self._server.replicas(name)
        ]
        print("Export of a tenant of")
        for name in self._sized():
            self.tenant(name, {}).call("POST", "/v1/exports/", {})
            done, held = threading.Event(), []

            def watch(done: threading.Event = done, held: list[int] = held) -> None:
                while not held or not done.wait(0.05):
                    held.append(sum(replica.memory_info().rss for replica in replicas))

            (watcher := threading.Thread(target=watch)).start()
            connection, started, size = (
                http.client.HTTPConnection("127.0.0.1", self._server.port),
                time.perf_counter(),
                0,
            )
            connection.request(
                "POST", "/v1/exports/get/", json.dumps({}), {"Authorization": f"Token {self._keys[name]}"}
            )
            response = connection.getresponse()
            # A reader that stalls must hold the server back, and not fill its memory.
            time.sleep(stall_s := 5)
            while chunk := response.read(2**20):
                size += len(chunk)
            seconds = time.perf_counter() - started - stall_s
            done.set()
            watcher.join()
            growth = max(held) - held[0]
            print(f"  {name:<44}{seconds:>10.2f} s, {size / 1e6:,.1f} MB sent, RAM grew {growth / 1e6:.0f} MB")

    def others(self) -> None:
        for size in (10_000, 100_000):
            self._others(self.tenant(f"others-{size}", {"ana": size} | {f"u{n}": 10 for n in range(size // 100)}), size)

    def _others(self, client: Client, size: int) -> None:
        ids = iter([each["id"] for each in client.call("GET", "/v1/memories/?user_id=ana&page_size=1000")["results"]])
        client.query(query="warm up", user_id="ana")
        calls = {
            "update": lambda: client.call("PUT", f"/v1/memories/{next(ids)}/", {"text": next(self._said)}),
            "delete": lambda: client.call("DELETE", f"/v1/memories/{next(ids)}/"),
            "history": lambda: client.call("GET", f"/v1/memories/{next(ids)}/history/"),
            "filtered page": lambda: client.call("POST", "/v3/memories/", {"filters": {"user_id": "ana", "team": 3}}),
            "events": lambda: client.call("GET", "/v1/events/"),
            f"entities ({size // 100 + 2:,})": lambda: client.call("GET", "/v1/entities/"),
        }
        compare(f"Other routes, bank of {size:,}", 100, calls)
        once = {
            "consolidate": ("POST", "/v1/memories/consolidate/?user_id=ana"),
            "delete a tenth, by filter": ("DELETE", '/v1/memories/?user_id=ana&metadata={"team":3}'),
            "delete all the rest": ("DELETE", "/v1/memories/?user_id=ana"),
        }
        for name, request in once.items():
            started = time.perf_counter()
            client.call(*request)
            print(f"  {name:<44}{(time.perf_counter() - started) * 1000:>10.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["overhead", "batch", "across", "others", "reads", "export"])
    parser.add_argument("--large", type=int, default=1_000_000)
    arguments = parser.parse_args()
    with scratch_server() as server:
        server.start()
        benchmarks = Benchmarks(server, arguments.large)
        for part in arguments.parts:
            getattr(benchmarks, part)()


if __name__ == "__main__":
    main()
