import numpy as np
import pytest
import torch

from serve_app.kit.arrays import PACKED_ONE, pack
from serve_app.search import cpu_vectors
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


def filled(store, size: int, tidy: bool = True) -> np.ndarray:
    """Fill, then overwrite a fifth of the rows and append a few. Returns what the store should hold."""
    chance = np.random.default_rng(size)
    truth = np.zeros((size, DIMENSION), np.int16)
    for rows in (range(size - 3), [*chance.choice(size - 3, size // 5), *range(size - 3, size)]):
        for row, vector in zip(rows, pack(clustered(chance, len(rows))), strict=True):
            store.put([int(row)], vector[None])
            truth[row] = vector
        while tidy and store.needs_tidying():
            store.tidy()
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

    assert await agreement(store, filled(store, size), allowed_share) >= (0.99 if sketched else 1)


async def test_search_is_right_at_each_step_of_building_a_sketch() -> None:
    store = CpuVectors(DIMENSION)
    truth, steps = filled(store, 9000, tidy=False), 0
    while store.needs_tidying():
        if steps % 12 == 1:
            assert await agreement(store, truth, 0.9) >= 0.99
        store.tidy()
        steps += 1
    assert steps > 40


async def test_without_faiss_a_large_bank_is_searched_exactly(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(cpu_vectors, "_HAS_FAISS", False)
    store = CpuVectors(DIMENSION)
    truth = filled(store, 9000, tidy=False)

    assert not store.needs_tidying()
    assert await agreement(store, truth, 1) == 1
