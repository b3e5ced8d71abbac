"""How long `retentive up` takes with the model cached, and its RAM (summed PSS, Postgres included). Linux only.

python -m loadtests.footprint [--memories 100000] [--users 100]
"""

import argparse
import time
from itertools import islice

from loadtests.server import scratch_server
from loadtests.texts import statements
from serve_app.encoding.model import prepare_model
from serve_app.settings import load_settings

BATCH = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--users", type=int, default=100)
    arguments = parser.parse_args()
    prepare_model(load_settings())
    with scratch_server() as server:
        print(f"Ready in {server.start():.1f} s, in an empty data folder")
        client, texts = server.client(), statements(1)

        def store_batch(first: int) -> None:
            numbered = enumerate(islice(texts, BATCH), first)
            client.ingest_batch(
                [
                    {"text": text, "user_id": n * arguments.users // arguments.memories, "metadata": {"n": n}}
                    for n, text in numbered
                ]
            )

        store_batch(-BATCH)
        before, started = server.pss_bytes(), time.perf_counter()
        print(f"{before / 1e9:.2f} GB with {BATCH:,} memories", flush=True)
        for first in range(0, arguments.memories, BATCH):
            store_batch(first)
        rate = arguments.memories / (time.perf_counter() - started)
        per_memory = (server.pss_bytes() - before) / arguments.memories
        print(
            f"{per_memory:,.0f} bytes more for each of {arguments.memories:,} memories, stored at {rate:,.0f} a second"
        )


if __name__ == "__main__":
    main()
