import asyncio

import pytest

from serve_app.errors import InvalidRequest, Unavailable
from serve_app.kit.hedging import MAX_ATTEMPTS, hedged


async def test_a_replica_that_hangs_or_has_died_is_passed_over() -> None:
    hanging = asyncio.get_running_loop().create_future()
    replicas = iter(["hangs", "has died", "answers"])

    async def call() -> str:
        replica = next(replicas)
        if replica == "has died":
            raise Unavailable(replica)
        return await hanging if replica == "hangs" else replica

    assert await hedged(call, 0.01) == "answers"
    assert hanging.cancelled()


@pytest.mark.parametrize(("error", "attempts"), [(Unavailable, MAX_ATTEMPTS), (InvalidRequest, 1)])
async def test_only_unavailability_is_tried_again_and_not_for_ever(error: type[Exception], attempts: int) -> None:
    calls = []

    async def call() -> None:
        calls.append(None)
        raise error("no")

    with pytest.raises(error):
        await hedged(call, 60)
    assert len(calls) == attempts
