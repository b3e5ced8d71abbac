import asyncio

import pytest

from serve_app.access import starts
from serve_app.access.starts import AT_ONCE, Starts


async def test_a_tenant_alone_never_waits() -> None:
    gate = Starts(on_a_gpu=False)

    assert [await gate.begin(1) for _ in range(10 * AT_ONCE)] == [None] * 10 * AT_ONCE


async def test_in_company_a_burst_starts_a_few_at_a_time_and_others_at_once(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(starts, "HOLD_S", 3600)
    gate = Starts(on_a_gpu=False)
    await gate.begin(2)
    burst = [asyncio.create_task(gate.begin(1)) for _ in range(10)]

    async def started() -> int:
        await asyncio.sleep(0.01)
        return sum(task.done() for task in burst)

    assert await started() == AT_ONCE
    assert await gate.begin(2)
    end = burst[0].result()
    end()
    end()
    assert await started() == AT_ONCE + 1


async def test_requests_that_never_end_do_not_shut_their_tenant_out() -> None:
    gate = Starts(on_a_gpu=False)
    await gate.begin(2)

    assert all(await asyncio.wait_for(asyncio.gather(*(gate.begin(1) for _ in range(3 * AT_ONCE))), 30))
