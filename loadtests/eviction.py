"""Far more users than fit in memory, on a fresh `retentive up` whose shard can hold a tenth of them.

python -m loadtests.eviction [--users 100000] [--locomo locomo.json]
"""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from loadtests.blends import Seeder
from loadtests.client import Client
from loadtests.locomo import read_conversations
from loadtests.server import LocalServer, scratch_server
from loadtests.texts import questions
from loadtests.timing import Timings

MEMORIES_EACH = 4
BANK_BYTES = 30_000
"""What the shard counts for such a bank."""
COLD_BANKS, COLD_MEMORIES = 30, 1_000
CLIENTS = 8
ROUNDS = 5


def visit(server: LocalServer, key: str, users: list[int]) -> None:
    timings = Timings()

    def ask(share: list[int]) -> None:
        client = Client(server.url, key)
        for user, query in zip(share, questions(share[0]), strict=False):
            results = timings.time(client.query, query=query, user_id=f"user{user}")["results"]
            numbers = sorted(int(result["text"].rpartition("x")[2].rstrip(").")) for result in results)
            if numbers != list(range(user * MEMORIES_EACH, (user + 1) * MEMORIES_EACH)):
                raise SystemExit(f"user{user} got the wrong memories: {numbers}")

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(ask, [users[first::CLIENTS] for first in range(CLIENTS)]))
    [shard] = server.replicas("IndexShard")
    print(f"  {len(users):,} more users: shard {shard.memory_info().rss // 10**6} MB, {timings}", flush=True)


def time_cold(client: Client, name: str, user_ids: list[str]) -> None:
    timings = Timings()
    for user_id, query in zip(user_ids, questions(1), strict=False):
        timings.time(client.query, query=query, user_id=user_id)
        time.sleep(0.1)
    print(f"First query of {name}: {timings}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=100_000)
    parser.add_argument("--locomo", type=Path, help="Also time cold banks of real conversations.")
    arguments = parser.parse_args()
    users, budget = arguments.users, arguments.users // 10 * BANK_BYTES
    with scratch_server(RETENTIVE_SHARD_RAM_BYTES=str(budget)) as server:
        server.start()
        key, seeder = server.new_key("benchmark"), Seeder(server)
        client, cold = Client(server.url, key), {"notes": [f"notes{n}" for n in range(COLD_BANKS)]}
        seeder.seed("benchmark", {f"user{n}": MEMORIES_EACH for n in range(users)})
        seeder.seed("benchmark", dict.fromkeys(cold["notes"], COLD_MEMORIES))
        if arguments.locomo:
            turns = [turn for conversation in read_conversations(arguments.locomo) for turn in conversation.turns]
            cold["turns"] = [f"turns{n}" for n in range(7)]
            for number, user_id in enumerate(cold["turns"]):
                client.ingest_batch([turn | {"user_id": user_id} for turn in turns[number * 300 :][:COLD_MEMORIES]])
        print(f"{users:,} users, and a budget of {budget // 10**6} MB", flush=True)
        visited = random.Random(0).sample(range(users), users // 4)
        for first in range(ROUNDS):
            visit(server, key, visited[first::ROUNDS])
        time_cold(client, f"{MEMORIES_EACH} notes", [f"user{n}" for n in islice(visited[::ROUNDS], COLD_BANKS)])
        for kind, user_ids in cold.items():
            time_cold(client, f"{COLD_MEMORIES:,} {kind}", user_ids)


if __name__ == "__main__":
    main()
