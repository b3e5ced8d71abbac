"""A folder that an agent works in: whose decisions it shares, and what its code index is called."""

import os
import re
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from retentive_client.errors import RetentiveError
from retentive_client.remotes import remote_name, short_hash

MAX_SCOPE_CHARS = 256
MAX_CLONE_DEPTH = 5
_NO_SUCH_SETTING = 1


@dataclass(frozen=True)
class Workspace:
    folder: Path
    work_tree: Path | None
    """The top of the git work tree that holds the folder."""
    scope: str | None
    """The same for all clones and worktrees of a repository. `None` in a folder that is no project."""

    @classmethod
    def at(cls, folder: Path) -> "Workspace":
        if not folder.is_dir():
            raise RetentiveError(f"There is no folder {folder}; give the absolute `path` of the repository.")
        folder = folder.resolve()
        work_tree = work_tree_of(folder)
        if work_tree:
            return cls(folder, work_tree, _fitted(_scope_of(work_tree)))
        return cls(folder, None, None if _holds_everything(folder) else _local_name(folder))

    @classmethod
    def around(cls, folder: Path) -> "Workspace":
        """The whole work tree, if the folder is in one."""
        found = cls.at(folder)
        return cls(found.work_tree or found.folder, found.work_tree, found.scope)

    @property
    def index_name(self) -> str:
        return _label(self.folder, socket.gethostname())


def work_tree_of(folder: Path) -> Path | None:
    """A home folder that is kept in git is no project, and nor is all that lies in it."""
    candidates = (each for each in (folder, *folder.parents) if not _holds_everything(each))
    return next((each for each in candidates if (each / ".git").exists()), None)


def git(folder: Path, *arguments: str, **variables: str) -> str:
    # Inside a git hook, these would name another repository.
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    environment |= variables
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=environment
        )
    except FileNotFoundError:
        raise RetentiveError("git was not found; install it, or put it on this command's PATH.") from None
    if done.returncode not in (0, _NO_SUCH_SETTING):
        cause = os.fsdecode(done.stderr).partition("\n")[0].rstrip(".")
        raise RetentiveError(f"git cannot read {folder} ({cause}); make `git status` work there, and try again.")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _scope_of(repository: Path, depth: int = 0) -> str:
    if chosen := git(repository, "config", "retentive.scope"):
        return chosen
    if not (remotes := git(repository, "remote").splitlines()):
        shared = (repository / git(repository, "rev-parse", "--git-common-dir")).resolve()
        return _local_name(shared.parent if shared.name == ".git" else shared)
    url = git(repository, "remote", "get-url", "--", "origin" if "origin" in remotes else remotes[0])
    source = repository / (unquote(url.removeprefix("file://")) if url.startswith("file://") else url)
    # A clone of a folder on this machine shares that folder's decisions.
    if depth < MAX_CLONE_DEPTH and any((source / marker).exists() for marker in (".git", "HEAD")):
        return _scope_of(source.resolve(), depth + 1)
    return remote_name(url)


def _holds_everything(folder: Path) -> bool:
    return folder == folder.parent or Path.home().resolve().is_relative_to(folder)


def _local_name(folder: Path) -> str:
    return f"local/{_label(folder)}"


def _label(folder: Path, *more: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", folder.name)[:64]
    return f"{name}-{short_hash(folder, *more)}"


def _fitted(scope: str) -> str:
    return scope if len(scope) <= MAX_SCOPE_CHARS else f"{scope[: MAX_SCOPE_CHARS // 2]}-{short_hash(scope)}"
