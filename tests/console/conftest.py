from collections.abc import AsyncIterator

import pytest

from loadtests.browser import CHROMIUM, chromium
from tests.console.visitor import Visitor


@pytest.fixture
async def visitor() -> AsyncIterator[Visitor]:
    """Name it last, so that the browser closes before the server does."""
    if CHROMIUM is None:
        pytest.skip("needs Chromium on PATH")
    async with chromium() as browser:
        yield (visitor := Visitor(await browser.new_page()))
    assert visitor.faults == []
