import asyncio
import time

from serve_app.kit.batching import Batcher
from serve_app.kit.pacing import SLICE_S, paced


async def test_a_newcomer_goes_next_however_much_another_has_queued() -> None:
    order, futures = [], []

    async def run(_: None, items: list[str]) -> list[str]:
        order.extend(items)
        if items == ["flood 3"]:
            futures.extend(batcher.submit(None, f"calm {n}", "calm") for n in range(2))
        return items

    batcher = Batcher(run, 1)
    flooded = await asyncio.gather(*(batcher.submit(None, f"flood {n}", "flood") for n in range(50)))

    assert order[3:8] == ["flood 3", "calm 0", "flood 4", "calm 1", "flood 5"]
    assert flooded == [f"flood {n}" for n in range(50)]
    assert await asyncio.gather(*futures) == ["calm 0", "calm 1"]


async def test_a_short_request_waits_for_one_slice_however_many_long_loops_run() -> None:
    slices = 0

    async def long_loop() -> None:
        nonlocal slices
        async for _ in paced(range(4)):
            time.sleep(2 * SLICE_S)
            slices += 1

    loops = asyncio.gather(*(long_loop() for _ in range(20)))
    await asyncio.sleep(0)
    before = slices
    for _ in range(5):
        await asyncio.sleep(0)

    assert slices - before <= 1
    await loops
    assert slices == 80
