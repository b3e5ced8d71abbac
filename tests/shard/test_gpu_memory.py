"""A device that fills up within the shard's budget, as when another process shares it."""

import asyncio
from functools import partial
from weakref import WeakValueDictionary

import pytest
import torch

from serve_app.search.gpu_vectors import GpuVectors
from serve_app.shard import loader
from serve_app.shard.cache import HANDOVER_S
from tests.support.cluster import Cluster


async def test_a_full_device_evicts_idle_banks_and_refuses_only_what_cannot_fit(
    empty_cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    allocate, alive, room_rows = torch.Tensor.new_zeros, WeakValueDictionary(), 3 * 64

    def within_the_device(like: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
        if sum(map(len, alive.values())) + shape[0] > room_rows:
            raise torch.OutOfMemoryError
        return alive.setdefault(object(), allocate(like, shape))

    monkeypatch.setattr(torch.Tensor, "new_zeros", within_the_device)
    monkeypatch.setattr(loader, "_store_maker", lambda *_: partial(GpuVectors, 384, torch.device("cpu")))
    await empty_cluster.add_shard()
    api = await empty_cluster.api("acme")
    for user in [*range(8), *range(8)]:
        await api.ingest(f"fact of {user}", user)
        assert await api.texts(user) == [f"fact of {user}"]
        await asyncio.sleep(HANDOVER_S)

    room_rows = 0
    refusal = await api.post("query", query="fact", user_id=0)
    assert (refusal.status_code, "GPU" in refusal.text, len(alive)) == (503, True, 0)
    room_rows = 64
    assert await api.texts(0) == ["fact of 0"]


@pytest.mark.gpu
def test_a_real_device_gives_up_what_is_evicted() -> None:
    device, rows = torch.device("cuda"), 2**18
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 3 * rows * 384 * 2
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
    stores: list[GpuVectors] = []
    try:
        for _ in range(8):
            store = GpuVectors(384, device, rows, lambda: bool(stores and stores.pop(0)))
            store.put([0], torch.ones((1, 384), dtype=torch.int16).numpy())
            asyncio.run(store.tidy())
            stores.append(store)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert 0 < len(stores) < 8
