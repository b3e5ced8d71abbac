"""Counts tokens in one ingress replica, writes them each second, and refuses calls past a cap."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import partial

from serve_app.desk.client import Desk
from serve_app.errors import Overloaded, Unavailable
from serve_app.gateway.accounts import Account
from serve_app.gateway.conversation import Usage
from serve_app.gateway.usage import Tallies, Tally, record_usage
from serve_app.kit.chores import repeat
from serve_app.kit.tasks import SingleFlight, spawn
from serve_app.records.callers import Caller

WRITE_INTERVAL_S = 1.0
MAX_AGE_S = 2.0
"""Of the totals that a cap is checked against, which hold what the other replicas have counted."""


@dataclass(slots=True)
class _Use:
    unwritten: Tallies = field(default_factory=dict)
    month: dict[str, int] = field(default_factory=dict)
    """By model: what Postgres last said, and all that this replica has counted since."""
    as_of: float = -math.inf


class Meter:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._tenants: dict[int, _Use] = {}
        self._writes: SingleFlight[int, None] = SingleFlight()

    def start(self) -> None:
        self._writing = spawn(repeat(self._write_all, WRITE_INTERVAL_S))

    async def stop(self) -> None:
        self._writing.cancel()
        await self._write_all()

    async def admit(self, account: Account, model: str) -> None:
        overall, of_model = (account.operators_cap, account.caps.monthly_tokens), account.caps.models.get(model)
        if overall == (None, None) and of_model is None:
            return
        use = self._tenants.setdefault(account.tenant_id, _Use())
        if time.monotonic() - use.as_of > MAX_AGE_S:
            await self.write(account.tenant_id)
        for cap in overall:
            _check(cap, sum(use.month.values()), "This tenant")
        _check(of_model, use.month.get(model, 0), "This model")

    def count(self, tenant_id: int, model: str, usage: Usage) -> None:
        use = self._tenants.setdefault(tenant_id, _Use())
        use.unwritten.setdefault((today(), model), Tally()).add(1, usage.input_tokens, usage.output_tokens)
        use.month[model] = use.month.get(model, 0) + usage.input_tokens + usage.output_tokens

    async def write(self, tenant_id: int) -> None:
        """Afterwards, Postgres has all that was counted here before."""
        # Twice, since a write that is under way may have started too early.
        for _ in range(1 + (tenant_id in self._writes)):
            await self._writes.join(tenant_id, partial(self._write, tenant_id))

    async def _write(self, tenant_id: int) -> None:
        use, asked_at = self._tenants.setdefault(tenant_id, _Use()), time.monotonic()
        taken, use.unwritten = use.unwritten, {}
        try:
            stored = await self._desk.run(Caller(tenant_id), record_usage, taken, today())
        except Unavailable:
            for key, tally in taken.items():
                use.unwritten.setdefault(key, Tally()).merge(tally)
            raise
        use.month, use.as_of = {model: tally.total_tokens for model, tally in stored.items()}, asked_at
        for (_, model), tally in use.unwritten.items():
            use.month[model] = use.month.get(model, 0) + tally.total_tokens

    async def _write_all(self) -> None:
        busy = [tenant_id for tenant_id, use in self._tenants.items() if use.unwritten or tenant_id in self._writes]
        await asyncio.gather(*map(self.write, busy), return_exceptions=True)


def today() -> date:
    return datetime.now(UTC).date()


def _check(cap: int | None, used: int, who: str) -> None:
    if cap is not None and used >= cap:
        now = datetime.now(UTC)
        renewal = (now.replace(day=1) + timedelta(days=31)).replace(day=1, hour=0, minute=0, second=0)
        detail = f"{who} has used its cap of {cap:,} tokens a month. It renews on {renewal:%Y-%m-%d}."
        raise Overloaded(detail, int((renewal - now).total_seconds()) + 1)
