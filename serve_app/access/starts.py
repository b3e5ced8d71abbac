"""Spreads out a tenant's burst, so that others' requests do not wait behind all of it on the ingress's event loop."""

import asyncio
import math
import time
from collections.abc import Callable

from serve_app.kit.tasks import Turns

AT_ONCE = 3
AT_ONCE_ON_A_GPU = 16
"""A GPU needs batches."""
HOLD_S = 0.02
"""A request that takes longer is waiting for something else, and must not keep its tenant's next from starting."""
COMPANY_S = 60


class Starts:
    def __init__(self, on_a_gpu: bool) -> None:
        self._turns: Turns[int] = Turns(AT_ONCE_ON_A_GPU if on_a_gpu else AT_ONCE)
        self._last_tenant_id: int | None = None
        self._last_at = self._other_at = -math.inf

    async def begin(self, tenant_id: int) -> Callable[[], None] | None:
        """Returns what to call at the request's end. A tenant that has the replica to itself never waits."""
        if tenant_id != self._last_tenant_id:
            self._last_tenant_id, self._other_at = tenant_id, self._last_at
        self._last_at = time.monotonic()
        if self._last_at - self._other_at > COMPANY_S:
            return None
        turns, is_held = self._turns.of(tenant_id), True
        await turns.acquire()

        def end() -> None:
            nonlocal is_held
            if is_held:
                is_held = False
                timer.cancel()
                turns.release()

        timer = asyncio.get_running_loop().call_later(HOLD_S, end)
        return end
