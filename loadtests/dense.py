"""Times dense search, exact and approximate, in one bank whose vectors are loaded straight into the GPU's store.

The vectors are those of real sentences and, past those, blends of two. The queries are other sentences.
Without a GPU the same code runs on CPU tensors, which shows its recall but not its speed.
"""

import argparse
import asyncio
import time
from typing import NamedTuple

import numpy as np
import torch

from loadtests.benchmark import prose
from loadtests.timing import percentiles
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.kit.arrays import PACKED_ONE, Floats, Mask
from serve_app.kit.pacing import in_slices
from serve_app.search.gpu_support import has_faiss_gpu
from serve_app.search.gpu_vectors import GpuVectors
from serve_app.search.pool import SHORTLIST_ROWS
from serve_app.settings import GIB, load_settings

DEFAULT_ROWS = {"cuda": 10_000_000, "cpu": 10_000}
PART_ROWS, TOP_K, WARM_UPS = 2**16, 10, 5


class Run(NamedTuple):
    times_ms: list[float]
    found: list[set[int]]


def load(real: Floats, rows: int, device: torch.device) -> GpuVectors:
    store, sources = GpuVectors(real.shape[1], device, rows, approximate_rows=1), torch.from_numpy(real).to(device)
    torch.manual_seed(0)
    for start in range(0, rows, PART_ROWS):
        size = min(PART_ROWS, rows - start)
        part, own = sources[torch.randint(len(real), (size, 2), device=device)].sum(1), sources[start : start + size]
        part[: len(own)] = own
        packed = (torch.nn.functional.normalize(part) * PACKED_ONE).round().short()
        store.put(list(range(start, start + size)), packed.cpu().numpy())
    return store


async def search(store: GpuVectors, queries: Floats, allowed: Mask | None) -> Run:
    """One query at a time, from its vector on the host to the shortlist's cosines there, as ranking asks."""
    run = Run([], [])
    for query in [*queries[:WARM_UPS], *queries]:
        started = time.perf_counter()
        [cosines] = await store.scan([query])()
        rows = cosines.nearest(allowed, SHORTLIST_ROWS)
        best = rows[cosines.of(rows).argsort(kind="stable")[-TOP_K:]]
        run.times_ms.append((time.perf_counter() - started) * 1000)
        run.found.append(set(best.tolist()))
    return Run(run.times_ms[-len(queries) :], run.found[-len(queries) :])


async def measure(real: Floats, queries: Floats, rows: int, device: torch.device) -> None:
    store = load(real, rows, device)
    print(f"{rows:,} vectors on {torch.cuda.get_device_name() if device.type == 'cuda' else 'the CPU'}; times in ms")
    tenth = np.arange(rows) % 10 == 0
    filters, exact = {"no filter": None, "nine rows in ten": ~tenth, "one row in ten": tenth}, {}
    for name, allowed in filters.items():
        exact[name] = await search(store, queries, allowed)
        print(f"exact, {name}: {percentiles(exact[name].times_ms)}")
    if device.type == "cuda" and not has_faiss_gpu():
        raise SystemExit("Approximate search needs faiss-gpu: install the `gpu` extra.")

    started, exact_bytes = time.perf_counter(), store.gpu_bytes
    await store.tidy()
    store.approximation.finished.wait()
    if not store.approximation.is_ready(rows):
        raise SystemExit("The approximate index could not be built.")
    sizes = f"{(store.gpu_bytes - exact_bytes) / GIB:.2f} GiB beside the vectors' {exact_bytes / GIB:.2f}"
    print(f"index built in {time.perf_counter() - started:.1f} s; it counts as {sizes}")
    for name, allowed in filters.items():
        run = await search(store, queries, allowed)
        recall = np.mean([len(a & b) / len(b) for a, b in zip(run.found, exact[name].found, strict=True)])
        print(f"approximate, {name}: {percentiles(run.times_ms)}; recall@{TOP_K} {recall:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="ten million on a GPU, and 10,000 without one")
    parser.add_argument("--queries", type=int, default=500)
    options = parser.parse_args()
    if options.queries not in range(1, 10_001) or (options.rows is not None and options.rows < 1000):
        parser.error("--rows must be at least 1000, and --queries from 1 to 10000")
    model = prepare_model(load_settings())
    rows, encoder = options.rows or DEFAULT_ROWS[model.device], TextEncoder(model, bulk=True)
    texts = prose.sentences()[: options.queries + rows]
    vectors = np.array([each.vector for some in in_slices(texts, 1024) for each in encoder.queries(some)])
    asyncio.run(measure(vectors[options.queries :], vectors[: options.queries], rows, torch.device(model.device)))


if __name__ == "__main__":
    main()
