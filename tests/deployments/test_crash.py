"""The crash test, with one fault of each kind, on a cluster of three nodes."""

import subprocess
import sys
from pathlib import Path

import pytest

from loadtests.rig.faults import KINDS
from loadtests.rig.sandbox import obstacle


def test_a_cluster_keeps_its_promises_through_each_kind_of_fault() -> None:
    if reason := obstacle():
        pytest.skip(reason)
    command = [sys.executable, "-m", "loadtests.crash", "--faults", str(len(KINDS))]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900)

    assert run.returncode == 0, run.stdout + run.stderr
    assert all(f"\n{kind}" in run.stdout for kind in KINDS)
