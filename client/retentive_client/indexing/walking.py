"""The files of a folder that git would not ignore, whether or not it is a repository. No link is followed."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from retentive_client.workspace import Workspace, git

_MADE_FOLDERS = Path(__file__).with_name("made-folders.txt")
_LIST = ("-c", "core.fsmonitor=", "ls-files", "-z", "--others", "--exclude-standard", f"--exclude-from={_MADE_FOLDERS}")


def files_of(workspace: Workspace) -> dict[str, os.stat_result]:
    """By path within the folder, with forward slashes. Repositories inside it are left to indexes of their own."""
    with TemporaryDirectory() as scratch:
        # With an empty index every file is untracked, so the rules also apply to what was committed before them.
        variables = {"GIT_INDEX_FILE": f"{scratch}/index"}
        if not workspace.work_tree:
            git(Path(scratch), "init", "--bare", "--template=")
            variables |= {"GIT_DIR": scratch, "GIT_WORK_TREE": str(workspace.folder)}
        listed = git(workspace.folder, *_LIST, **variables)
    files = {}
    for path in listed.split("\0"):
        # It may have just gone.
        with suppress(OSError):
            if stat.S_ISREG((found := os.lstat(f"{workspace.folder}/{path}")).st_mode):
                files[path] = found
    return files
