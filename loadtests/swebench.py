"""Bug reports in SWE-bench's format, and the files of a clone at the commit before each fix."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from serve_app.outlining.languages import is_source

COMMITS_READ, LEAST_WORDS = 400, 18


class BugReport(NamedTuple):
    instance_id: str
    repo: str
    base_commit: str
    problem_statement: str
    files: list[str]


def read_reports(path: Path) -> list[BugReport]:
    rows = map(json.loads, filter(str.strip, path.read_text(encoding="utf-8-sig").split("\n")))
    return [BugReport(*(row[field] for field in BugReport._fields)) for row in rows]


class Clone:
    """Read through git's objects, so it may be bare, and nothing in it is checked out or changed."""

    def __init__(self, clones: Path, repo: str) -> None:
        owner, name = repo.split("/")
        layouts = (repo, f"{owner}__{name}", f"{owner}+{name}/repo", name, f"{name}.git")
        self._folder = next((clones / layout for layout in layouts if (clones / layout).is_dir()), None)
        if self._folder is None:
            raise SystemExit(f"There is no clone of {repo} in {clones}.")

    def blobs(self, commit: str) -> dict[str, str]:
        """Each regular file's path, with its object's id."""
        lines = self._git("ls-tree", "-rz", commit).decode(errors="replace").split("\0")[:-1]
        entries = (line.split("\t", 1) for line in lines)
        return {path: about.split()[2] for about, path in entries if about.startswith("100")}

    def texts(self, blobs: dict[str, str]) -> dict[str, str]:
        """Without the binaries, and any that the clone lacks."""
        output, texts, start = self._git("cat-file", "--batch", given="\n".join(blobs.values())), {}, 0
        for path in blobs:
            end = output.index(b"\n", start)
            size, start = output[start:end].split()[-1], end + 1
            if size != b"missing":
                content, start = output[start : start + int(size)], start + int(size) + 1
                if b"\0" not in content:
                    texts[path] = content.decode(errors="replace")
        return texts

    def earlier_fixes(self, report: BugReport) -> Iterator[BugReport]:
        """Commits before the report that fix one source file and a test, with their messages for reports."""
        form = "--format=%x01%H%x02%B%x02"
        log = self._git(
            "log", "--no-merges", "--no-renames", f"-{COMMITS_READ}", "--name-only", form, report.base_commit
        )
        for commit, message, paths in (entry.split("\2") for entry in log.decode(errors="replace").split("\1")[1:]):
            sources = list(filter(is_source, paths.split()))
            is_fix = len(sources) == 1 and "test" in paths and re.search("fix|bug|error|wrong|fail", message, re.I)
            # A subject often starts with its module, which would give the answer away.
            if is_fix and len(message.split()) >= LEAST_WORDS and ".py" not in message.partition("\n")[0]:
                text = re.sub(r"^[\w./ -]{1,25}: ", "", message)
                yield report._replace(instance_id=commit, problem_statement=text, files=sources)

    def _git(self, *arguments: str, given: str = "") -> bytes:
        command = ["git", "-C", str(self._folder), *arguments]
        return subprocess.run(command, input=given.encode(), stdout=subprocess.PIPE, check=True).stdout
