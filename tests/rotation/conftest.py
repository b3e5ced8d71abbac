import threading
from collections.abc import Iterator

import pytest

from serve_app.rotation import tenants
from tests.support.kms import Kms


@pytest.fixture(autouse=True)
def no_grace(monkeypatch: pytest.MonkeyPatch) -> None:
    """So that Postgres's checks alone keep the writes in flight safe."""
    monkeypatch.setattr(tenants, "GRACE_S", 0)


@pytest.fixture
def kms(monkeypatch: pytest.MonkeyPatch) -> Iterator[Kms]:
    with Kms() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.answering.set()
        server.shutdown()
