import asyncio
from types import SimpleNamespace

import pytest

from serve_app.errors import TryAgain
from serve_app.memories import routing
from serve_app.memories.routing import MAX_FRESH_STARTS, ShardRouter


@pytest.mark.parametrize(("attempt_s", "attempts"), [(4, 4), (30, MAX_FRESH_STARTS + 1)])
async def test_a_request_that_was_long_in_hand_waits_again_but_not_for_ever(
    monkeypatch: pytest.MonkeyPatch, attempt_s: float, attempts: int
) -> None:
    spent = []
    monkeypatch.setattr(routing, "time", SimpleNamespace(monotonic=lambda: sum(spent)))

    async def attempt() -> None:
        spent.append(attempt_s)
        raise TryAgain("moved")

    with pytest.raises(TryAgain):
        await ShardRouter(SimpleNamespace(refresh=lambda: asyncio.sleep(0)), None).persist(attempt)
    assert len(spent) == attempts
