"""Large banks' pages and their picking on the device, with every size shrunk."""

import asyncio

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from serve_app.kit.arrays import PACKED_ONE, pack
from serve_app.search import gpu_matrix, gpu_pages, gpu_picking, gpu_vectors
from serve_app.search.gpu_vectors import GpuVectors

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
DIMENSION, ROUNDING = 24, 2e-3


def unit_vectors(chance: np.random.Generator, count: int, dimension: int = DIMENSION) -> np.ndarray:
    vectors = chance.normal(size=(count, dimension))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def assert_exact(cosines, exact: np.ndarray, allowed: np.ndarray | None, count: int) -> None:
    rows, among = cosines.nearest(allowed, count), np.arange(len(exact)) if allowed is None else allowed.nonzero()[0]
    assert list(rows) == sorted(set(rows) & set(among))
    np.testing.assert_allclose(np.sort(exact[rows]), np.sort(exact[among])[-count:], atol=ROUNDING)
    np.testing.assert_allclose(cosines.of(rows[::-1].copy()) / PACKED_ONE, exact[rows[::-1]], atol=ROUNDING)


@pytest.fixture
def shrunk(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(gpu_pages, "PAGE_ROWS", 256)
    monkeypatch.setattr(gpu_matrix, "JOINED_ROWS", 200)
    monkeypatch.setattr(gpu_picking, "NARROW_ROWS", 20)
    monkeypatch.setattr(gpu_vectors, "PICKED_ROWS", 8)
    monkeypatch.setattr(gpu_vectors, "HOST_PICKING_ROWS", 50)
    monkeypatch.setattr(gpu_vectors, "MAX_SCORES", 2000)


@pytest.mark.usefixtures("shrunk")
@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    banks=st.lists(st.lists(st.sampled_from([1, 7, 63, 64, 256, 700]), max_size=4), min_size=1, max_size=3).filter(any),
    reserved=st.sampled_from([0, 100, 900]),
    distinct=st.sampled_from([3, 5000]),
    queries=st.integers(1, 4),
    count=st.sampled_from([1, 4, 8, 30, 5000]),
    seed=st.integers(0, 99),
)
def test_any_writes_and_filter_agree_with_brute_force(device, banks, reserved, distinct, queries, count, seed) -> None:
    chance, stores, truths = np.random.default_rng(seed), [], []
    choices = pack(unit_vectors(chance, distinct))
    choices[0] = 0
    for additions in banks:
        store, truth = GpuVectors(DIMENSION, torch.device(device), reserved), {}
        for added in additions:
            rows = [row for row in truth if chance.random() < 0.1] + list(range(len(truth), len(truth) + added))
            vectors = chance.choice(choices, len(rows))
            store.put(rows, vectors)
            truth.update(zip(rows, vectors, strict=True))
            if chance.random() < 0.5:
                asyncio.run(store.tidy())
            np.testing.assert_allclose(store.get(rows[0]), vectors[0], atol=PACKED_ONE * ROUNDING)
        stores.append(store)
        truths += truth.values()
    asked = unit_vectors(chance, queries)

    for query, cosines in zip(asked, asyncio.run(stores[0].scan(list(asked), stores[1:])()), strict=True):
        exact = np.array(truths) @ query / PACKED_ONE
        for allowed in (None, exact < 0, *(chance.random(len(exact)) < share for share in (0, 0.01, 0.3, 0.95))):
            assert_exact(cosines, exact, allowed, count)


@pytest.mark.usefixtures("shrunk")
def test_a_growing_bank_copies_no_more_than_a_page_and_counts_what_it_holds() -> None:
    store, addresses = GpuVectors(DIMENSION, torch.device("cpu")), set()
    for start in range(0, 3000, 300):
        store.put(list(range(start, start + 300)), np.ones((300, DIMENSION), np.int16))
        asyncio.run(store.tidy())
        parts = store._pages.matrix.parts
        addresses.add(parts[0].data_ptr())
        assert store.gpu_bytes == sum(part.untyped_storage().nbytes() for part in parts)
        assert store.gpu_bytes < (start + 300 + 256) * DIMENSION * 2

    assert len(addresses) == 1


@pytest.mark.usefixtures("shrunk")
async def test_gaps_and_broad_filters_send_nothing_to_the_device(monkeypatch: pytest.MonkeyPatch) -> None:
    vectors, store = unit_vectors(np.random.default_rng(0), 1000), GpuVectors(DIMENSION, torch.device("cpu"))
    store.put(list(range(1000)), pack(vectors))
    [cosines] = await store.scan([vectors[0]])()
    monkeypatch.setattr(gpu_picking, "send", lambda *_: pytest.fail("Something was sent."))

    assert set(cosines.nearest(np.arange(1000) > 0, 4)) == set((vectors @ vectors[0]).argsort()[-5:-1])


@pytest.mark.gpu
async def test_a_bank_of_several_full_pages_is_searched_exactly_in_little_more_than_its_own_memory() -> None:
    chance, rows, store = np.random.default_rng(0), 3_200_000, GpuVectors(64, torch.device("cuda"))
    vectors, queries = unit_vectors(chance, rows, 64), unit_vectors(chance, 12, 64)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    for start in range(0, rows, 100_000):
        store.put(list(range(start, start + 100_000)), pack(vectors[start : start + 100_000]))
    assert torch.cuda.max_memory_allocated() - before < 1.5 * store.gpu_bytes

    for batch in (queries[:1], queries):
        cosines = (await store.scan(list(batch))())[-1]
        for allowed in (None, *(chance.random(rows) < share for share in (0.9, 0.05, 0.001))):
            assert_exact(cosines, vectors @ batch[-1], allowed, 64)
