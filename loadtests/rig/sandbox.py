"""Runs a program in network, mount and process namespaces of its own.

It has no route out, and changes nothing on the machine. However it ends, the kernel removes its processes, mounts and
links with it.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from serve_app.encoding.model import prepare_model
from serve_app.settings import Settings

SCRATCH = Path("/run")
"""A RAM disk that only the sandbox sees. The path is short, for the sake of the sockets under it."""
_INSIDE = "RETENTIVE_RIG_SANDBOX"
_PROGRAMS = ("ip", "nft", "unshare", "setpriv", "mount")
_UNSHARE = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]


def obstacle() -> str | None:
    """Why the rig cannot run on this machine."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "The rig needs root on Linux."
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        return f"The rig needs {', '.join(missing)}: install iproute2, nftables and util-linux."
    trial = subprocess.run([*_UNSHARE, "nft", "list", "ruleset"], capture_output=True, text=True)
    return f"The rig needs namespaces and nftables: {trial.stderr.strip()}" if trial.returncode else None


def enter_sandbox() -> None:
    """Starts this program again inside, and returns only there."""
    if os.environ.pop(_INSIDE, None):
        run("mount", "-t", "tmpfs", "-o", "mode=755", "rig", SCRATCH)
        return
    if fault := obstacle():
        sys.exit(fault)
    # While it can still be downloaded.
    prepare_model(Settings(device="cpu"))
    # Or every shard would compile these at once.
    run(sys.executable, "-c", "import serve_app.search.pool, serve_app.search.cpu_vectors")
    # The shell is process 1, and reaps orphans.
    command = ["setpriv", "--pdeathsig=KILL", *_UNSHARE, "sh", "-c", '"$@"; exit $?', "rig", sys.executable]
    sys.exit(subprocess.call([*command, *sys.orig_argv[1:]], env=os.environ | {_INSIDE: "1"}))


def run(*command: object, **options: object) -> None:
    subprocess.run(list(map(str, command)), check=True, **options)
