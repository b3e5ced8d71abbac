import asyncio

import pytest

from serve_app.errors import Unavailable
from serve_app.kit.chores import repeat


async def test_a_chore_outlives_any_fault_and_logs_only_the_unexpected(caplog: pytest.LogCaptureFixture) -> None:
    faults = [Unavailable("Down."), KeyError("a secret"), asyncio.CancelledError()]

    async def chore() -> None:
        raise faults.pop(0)

    with pytest.raises(asyncio.CancelledError):
        await repeat(chore, 0)

    assert [record.getMessage().splitlines()[0] for record in caplog.records] == [
        "Unexpected KeyError (message withheld)"
    ]
