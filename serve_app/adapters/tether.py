"""Runs a command in this process group, and ends the whole group when the command ends or stdin closes.

A replica that is killed outright cleans up nothing, and an orphaned vLLM would keep its successor off the GPU.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_S = 10


def main() -> None:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)

    def watch_parent() -> None:
        sys.stdin.buffer.read()
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_S)
        child.kill()

    threading.Thread(target=watch_parent, daemon=True).start()
    child.wait()
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
