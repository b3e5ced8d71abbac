"""A memory cgroup for one run. It needs the right to make one, which root has."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path("/sys/fs/cgroup")


class Files(NamedTuple):
    limit: str
    swap_limit: str
    events: str
    held: tuple[str, ...]
    """The lines of `memory.stat` that the kernel cannot reclaim."""


V1 = Files("memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.oom_control", ("rss", "shmem"))
V2 = Files("memory.max", "memory.swap.max", "memory.events", ("anon", "shmem"))


class MemoryCap:
    def __init__(self, folder: Path, files: Files) -> None:
        self._folder, self._files = folder, files
        self.prefix = ("sh", "-c", 'echo $$ > "$0" && exec "$@"', str(folder / "cgroup.procs"))
        """Put before a command, it runs it inside."""

    def held_bytes(self) -> int:
        return sum(map(self._counts("memory.stat").get, self._files.held))

    def kills(self) -> int:
        return self._counts(self._files.events)["oom_kill"]

    def _counts(self, name: str) -> dict[str, int]:
        return {key: int(count) for key, count in map(str.split, (self._folder / name).read_text().splitlines())}


@contextmanager
def memory_cap(limit_bytes: int) -> Iterator[MemoryCap]:
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in own:
        parent, files = ROOT / "memory" / own["memory"].lstrip("/"), V1
    else:
        # Version 2 gives no controller to the children of a group that has processes, so this one is a sibling.
        parent, files = ROOT / Path(own[""].lstrip("/")).parent, V2
    folder = parent / f"retentive-limits-{os.getpid()}"
    folder.mkdir()
    try:
        (folder / files.limit).write_text(str(limit_bytes))
        if (folder / files.swap_limit).exists():
            (folder / files.swap_limit).write_text(str(limit_bytes if files is V1 else 0))
        yield MemoryCap(folder, files)
    finally:
        folder.rmdir()
