"""Approximate search. On CPU tensors it runs on faiss's CPU index of the same type."""

import threading
import weakref

import numpy as np
import pytest
import torch

from loadtests import dense
from serve_app.errors import SetupError
from serve_app.kit.arrays import PACKED_ONE, pack
from serve_app.search import gpu_approximation, gpu_pages, gpu_support
from serve_app.search.gpu_vectors import GpuVectors
from tests.search.test_gpu_picking import DEVICES, assert_exact, unit_vectors

ROWS, DIMENSION, TOPICS = 8000, 33, 20


def on_topics(chance: np.random.Generator, count: int) -> np.ndarray:
    topics = unit_vectors(np.random.default_rng(0), TOPICS, DIMENSION)
    vectors = topics[chance.integers(TOPICS, size=count)] + 0.5 * unit_vectors(chance, count, DIMENSION)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


QUERIES = on_topics(np.random.default_rng(2), 20)


class Bank:
    def __init__(self, device: str = "cpu") -> None:
        self.store = GpuVectors(DIMENSION, torch.device(device), approximate_rows=ROWS)
        self.truth = np.zeros((0, DIMENSION))
        self.put(range(ROWS), on_topics(np.random.default_rng(1), ROWS))

    def put(self, rows, vectors: np.ndarray) -> None:
        self.truth = np.pad(self.truth, ((0, max(0, rows[-1] + 1 - len(self.truth))), (0, 0)))
        self.truth[rows] = vectors
        self.store.put([int(row) for row in rows], pack(vectors))

    async def built(self) -> "Bank":
        await self.store.tidy()
        assert self.store.approximation.finished.wait(60)
        return self

    def is_approximate(self) -> bool:
        return self.store.approximation.is_ready(len(self.truth))

    async def check(self, allowed: np.ndarray | None = None, count: int = 10) -> None:
        """The topics lie so far apart that nothing may be missed."""
        for query, cosines in zip(QUERIES, await self.store.scan(list(QUERIES))(), strict=True):
            assert_exact(cosines, self.truth @ query, allowed, count)


@pytest.fixture(autouse=True)
def small_pages(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(gpu_pages, "PAGE_ROWS", 1024)


@pytest.fixture
def held_build(monkeypatch: pytest.MonkeyPatch):
    """A build waits for the event."""
    go, build = threading.Event(), gpu_approximation.build_index
    monkeypatch.setattr(gpu_approximation, "build_index", lambda *given: go.wait(60) and build(*given))
    yield go
    go.set()


@pytest.mark.parametrize("device", DEVICES)
async def test_filters_and_deep_searches_miss_nothing(device: str) -> None:
    bank, chance = await Bank(device).built(), np.random.default_rng(3)
    [cosines] = await bank.store.scan([QUERIES[0]])()

    assert cosines.scores is None
    assert len(cosines.rows) > 200
    for allowed in (None, bank.truth @ QUERIES[0] < 0, *(chance.random(ROWS) < share for share in (0.5, 0.002, 0))):
        await bank.check(allowed)
    await bank.check(count=1000)


@pytest.mark.parametrize("device", DEVICES)
async def test_rows_written_since_the_build_are_found_as_they_are_now(device: str) -> None:
    bank = await Bank(device).built()
    nearest = (bank.truth @ QUERIES[0]).argsort()
    bank.put(np.sort(nearest[-20:]), np.zeros((20, DIMENSION)))
    bank.put(np.sort(nearest[:20]), QUERIES)
    bank.put(range(ROWS, ROWS + 500), on_topics(np.random.default_rng(4), 500))

    await bank.check(bank.truth.any(axis=1))
    await bank.check(np.arange(ROWS + 500) >= ROWS - 500)
    assert bank.is_approximate()


async def test_new_rows_do_not_stand_in_for_nearer_ones_when_the_proposed_are_deleted(monkeypatch) -> None:
    monkeypatch.setattr(gpu_approximation, "CHANGED_SHARE", 2)
    bank = await Bank().built()
    bank.put(np.sort((bank.truth @ QUERIES[0]).argsort()[-300:]), np.zeros((300, DIMENSION)))
    bank.put(range(ROWS, ROWS + 100), unit_vectors(np.random.default_rng(5), 100, DIMENSION))
    [cosines] = await bank.store.scan([QUERIES[0]])()

    assert bank.is_approximate()
    assert_exact(cosines, bank.truth @ QUERIES[0], bank.truth.any(axis=1), 10)


async def test_a_build_is_counted_at_once_and_holds_up_no_search_or_write(held_build: threading.Event) -> None:
    bank = Bank()
    exact_bytes = bank.store.gpu_bytes
    await bank.store.tidy()
    bank.put(range(20), QUERIES)
    await bank.check()

    assert bank.store.gpu_bytes > exact_bytes + ROWS * DIMENSION // 2
    assert (bank.store.needs_tidying(), bank.is_approximate()) == (False, False)
    held_build.set()
    await (await bank.built()).check()
    assert bank.is_approximate()


@pytest.mark.parametrize("rows", [range(100), range(ROWS, ROWS + 1100)], ids=["changed", "added"])
async def test_many_writes_bring_a_new_index_and_free_the_old(rows: range) -> None:
    bank = await Bank().built()
    keeper = bank.store.approximation._keeper
    bank.put(rows, on_topics(np.random.default_rng(6), len(rows)))
    await bank.check()

    assert (bank.store.needs_tidying(), bank.is_approximate()) == (True, False)
    await (await bank.built()).check()
    keeper.join(60)
    assert (bank.is_approximate(), keeper.index) == (True, None)


async def test_a_bank_that_is_evicted_during_its_build_leaves_at_once(held_build: threading.Event) -> None:
    store = Bank().store
    await store.tidy()
    keeper, page = store.approximation._keeper, weakref.ref(store._pages.matrix.parts[0])
    del store

    assert page() is None
    held_build.set()
    keeper.join(60)
    assert not keeper.is_alive()


async def test_after_a_failed_build_search_stays_exact(monkeypatch: pytest.MonkeyPatch) -> None:
    def out_of_memory(*_) -> None:
        raise RuntimeError("alloc fail")

    monkeypatch.setattr(gpu_approximation, "build_index", out_of_memory)
    bank = await Bank().built()

    await bank.check()
    assert (bank.store.needs_tidying(), bank.is_approximate()) == (False, False)


async def test_a_bank_whose_vectors_await_another_encoder_is_searched() -> None:
    bank = Bank()
    bank.put(range(ROWS), np.zeros((ROWS, DIMENSION)))

    await (await bank.built()).check()
    assert not bank.is_approximate()


@pytest.mark.parametrize("approximate_rows", [None, 101])
async def test_a_bank_is_exact_unless_it_reaches_the_setting(approximate_rows: int | None) -> None:
    store = GpuVectors(DIMENSION, torch.device("cpu"), approximate_rows=approximate_rows)
    store.put(list(range(100)), np.full((100, DIMENSION), PACKED_ONE // 6, np.int16))
    await store.tidy()

    assert (store.needs_tidying(), store.approximation) == (False, None)


@pytest.mark.parametrize(("device", "cause"), [("cpu", "runs on the CPU"), ("cuda", "needs faiss-gpu")])
def test_the_setting_is_refused_where_it_cannot_work(device, cause: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delattr("faiss.GpuIndex", raising=False)

    with pytest.raises(SetupError, match=f"RETENTIVE_GPU_APPROXIMATE_ROWS.*{cause}"):
        gpu_support.require_faiss_gpu(device)


@pytest.mark.parametrize("device", DEVICES)
async def test_the_dense_benchmark_reports_recall(device: str, capsys: pytest.CaptureFixture[str]) -> None:
    await dense.measure(on_topics(np.random.default_rng(7), 5000), QUERIES, 6000, torch.device(device))

    assert float(capsys.readouterr().out.split("recall@10 ")[1].split()[0]) > 0.9
