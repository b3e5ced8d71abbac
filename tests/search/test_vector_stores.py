import asyncio

import numpy as np
import pytest
import torch

from serve_app.kit.arrays import PACKED_ONE, pack
from serve_app.search import cells, cpu_vectors
from serve_app.search.cpu_vectors import CpuVectors
from serve_app.search.gpu_vectors import GpuVectors

DIMENSION, DEPTH = 191, 64
STORES = [
    pytest.param(lambda: CpuVectors(DIMENSION), id="cpu"),
    pytest.param(lambda: GpuVectors(DIMENSION, torch.device("cpu")), id="gpu logic"),
    pytest.param(lambda: GpuVectors(DIMENSION, torch.device("cuda")), id="gpu", marks=pytest.mark.gpu),
]


def clustered(chance: np.random.Generator, count: int) -> np.ndarray:
    """Like text: topics, and a direction that all share."""
    topics = np.random.default_rng(0).normal(size=(50, DIMENSION)) + 0.7
    vectors = topics[chance.integers(50, size=count)] + chance.normal(size=(count, DIMENSION))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


async def filled(store, size: int, tidy: bool = True) -> np.ndarray:
    """Fill, then overwrite a fifth of the rows and append a few. Returns what the store should hold."""
    chance = np.random.default_rng(size)
    truth = np.zeros((size, DIMENSION), np.int16)
    for rows in (range(size - 3), [*chance.choice(size - 3, size // 5), *range(size - 3, size)]):
        for row, vector in zip(rows, pack(clustered(chance, len(rows))), strict=True):
            store.put([int(row)], vector[None])
            truth[row] = vector
        while tidy and store.needs_tidying():
            await store.tidy()
    return truth / PACKED_ONE


async def agreement(store, truth: np.ndarray, allowed_share: float) -> float:
    chance = np.random.default_rng(1)
    queries, shares = list(clustered(chance, 30)), []
    for query, cosines in zip(queries, await store.scan(queries)(), strict=True):
        mask, exact = chance.random(len(truth)) < allowed_share, truth @ query
        rows, allowed, others = (
            cosines.nearest(None if allowed_share == 1 else mask, DEPTH),
            mask.nonzero()[0],
            chance.integers(len(truth), size=5),
        )
        assert list(rows) == sorted(set(rows) & set(allowed))
        assert len(rows) == min(DEPTH, len(allowed))
        np.testing.assert_allclose(cosines.of(others) / PACKED_ONE, exact[others], atol=2e-3)
        best = allowed[np.argsort(-exact[allowed])[:10]]
        shares.append(np.isin(best, rows).mean() if len(best) else 1)
    return float(np.mean(shares))


@pytest.mark.parametrize("allowed_share", [1, 0.5, 0.002, 0])
@pytest.mark.parametrize("size", [10, 1000, 12_001])
@pytest.mark.parametrize("make", STORES)
async def test_the_nearest_allowed_rows_agree_with_brute_force(make, size: int, allowed_share: float) -> None:
    store = make()
    sketched = isinstance(store, CpuVectors) and size > cpu_vectors.EXACT_ROWS and allowed_share >= 0.5

    assert await agreement(store, await filled(store, size), allowed_share) >= (0.99 if sketched else 1)


async def test_rows_written_while_a_sketch_is_being_made_are_found() -> None:
    store = CpuVectors(DIMENSION)
    truth = await filled(store, 9000, tidy=False)
    tidying = asyncio.create_task(store.tidy())
    await asyncio.sleep(0)
    rows, vectors = list(range(5000, 9100)), clustered(np.random.default_rng(2), 4100)
    store.put(rows, pack(vectors))
    truth = np.concatenate([truth[:5000], vectors])

    assert await agreement(store, truth, 0.9) == 1
    await tidying
    assert await agreement(store, truth, 0.9) >= 0.99


@pytest.fixture
async def in_cells(monkeypatch: pytest.MonkeyPatch) -> tuple[CpuVectors, np.ndarray]:
    """As a bank of a million is, at a fiftieth of the size."""
    monkeypatch.setattr(cpu_vectors, "EXACT_ROWS", 100)
    for name, value in {"CLUSTERED_ROWS": 10_000, "SCANNED_PER_ROOT": 40, "LEAST_SCANNED": 300}.items():
        monkeypatch.setattr(cells, name, value)
    store = CpuVectors(DIMENSION)
    return store, await filled(store, 20_000)


async def test_a_clustered_bank_agrees_with_brute_force_under_any_filter(in_cells: tuple) -> None:
    store, truth = in_cells
    for share in (1, 0.5, 0.1):
        assert await agreement(store, truth, share) >= 0.99

    likeness = truth @ truth[0]
    by_topic, queries = likeness > np.quantile(likeness, 0.9), list(clustered(np.random.default_rng(3), 20))
    found = [
        np.isin(np.argsort(-np.where(by_topic, truth @ query, -1))[:10], cosines.nearest(by_topic, DEPTH))
        for query, cosines in zip(queries, await store.scan(queries)(), strict=True)
    ]
    assert np.mean(found) >= 0.99


async def test_what_rows_used_to_hold_does_not_crowd_out_the_answer(in_cells: tuple) -> None:
    store, truth = in_cells
    rows, query = list(range(1000, 2000)), truth[0].astype(np.float32)
    store.put(rows, pack(np.tile(query, (len(rows), 1))))
    store.put(rows, pack(truth[rows]))

    [cosines] = await store.scan([query])()
    assert np.isin(np.argsort(-(truth @ query))[:10], cosines.nearest(None, DEPTH)).all()


async def test_without_faiss_a_large_bank_is_searched_exactly(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(cpu_vectors, "_HAS_FAISS", False)
    store = CpuVectors(DIMENSION)
    truth = await filled(store, 9000, tidy=False)

    assert not store.needs_tidying()
    assert await agreement(store, truth, 1) == 1


@pytest.mark.parametrize("clustered_rows", [1000, 10_000])
async def test_a_bank_that_awaits_another_encoder_is_sketched_and_then_filled(
    clustered_rows: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(cpu_vectors, "EXACT_ROWS", 100)
    monkeypatch.setattr(cells, "CLUSTERED_ROWS", clustered_rows)
    store, rows, truth = CpuVectors(DIMENSION), list(range(2000)), clustered(np.random.default_rng(4), 2000)
    for vectors in (np.zeros_like(truth), truth):
        store.put(rows, pack(vectors))
        while store.needs_tidying():
            await store.tidy()

    assert await agreement(store, truth, 1) >= 0.99
