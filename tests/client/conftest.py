import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> Path:
    """Nothing of the developer's is read or written."""
    if "cluster" in request.fixturenames:
        # The server finds its models under the real one.
        request.getfixturevalue("cluster")
    for name in [name for name in os.environ if name.startswith(("BLINK_", "GIT_", "CLAUDE_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"
