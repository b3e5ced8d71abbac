"""Brings the server's index of one folder up to date, sending only what differs."""

import hashlib
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from retentive_client.client import Client
from retentive_client.errors import RetentiveError
from retentive_client.indexing.screening import SOURCE_NAME, LeftOut, indexable_text
from retentive_client.indexing.walking import files_of
from retentive_client.workspace import Workspace

DEFAULT_MAX_FILES = 20_000
FILES_A_CALL = 200
CHARS_A_CALL = 2_000_000
SETTLING_NS = 2 * 10**9
"""File times are coarse, so a file that changed this recently can change again without its times showing it."""
OVER_THE_LIMIT = "over max_files"


@dataclass
class Report:
    """Filled in as the work goes on."""

    files: int = 0
    to_send: int = 0
    sent: int = 0
    removed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    def progress(self) -> str:
        return f"Sent {self.sent:,} of {self.to_send:,} changed files"


class _Seen(NamedTuple):
    stamp: tuple[int, ...] | None
    digest: str | None
    left_out: str | None = None


class Indexer:
    def __init__(self, client: Client, workspace: Workspace, user_id: str) -> None:
        if workspace.scope is None:
            raise RetentiveError(f"{workspace.folder} is too wide to index; give the `path` of one repository.")
        self.workspace, self.user_id, self.repo = workspace, user_id, workspace.index_name
        self.max_files = DEFAULT_MAX_FILES
        self._client = client
        self._seen: dict[str, _Seen] = {}

    def indexed_files(self) -> dict[str, str]:
        return self._client.code_index(self.repo, user_id=self.user_id).files

    def refresh(self, force: bool = False) -> Iterator[Report]:
        """Yields once it knows what to send, and after each call. Stopped part way, the next refresh goes on."""
        if force:
            self._seen.clear()
        report, indexed = Report(), self.indexed_files()
        wanted = self._choose(indexed, report)
        changed = [path for path, digest in wanted.items() if force or indexed.get(path) != digest]
        report.files, report.to_send = len(wanted), len(changed)
        yield report
        for files in self._batches(changed, report):
            refused = self._client.index_code(self.repo, files, user_id=self.user_id).skipped
            for each in refused:
                self._leave_out(each.path, each.reason, report)
            report.sent += len(files) - len(refused)
            yield report
        # Last, so that code which has only moved keeps its vectors.
        gone = sorted(indexed.keys() - wanted.keys())
        for start in range(0, len(gone), FILES_A_CALL):
            removed = gone[start : start + FILES_A_CALL]
            report.removed += self._client.index_code(self.repo, {}, removed=removed, user_id=self.user_id).removed

    def _choose(self, indexed: dict[str, str], report: Report) -> dict[str, str]:
        """Each path with its hash. The limit never drops a file that is indexed, and takes source files first."""
        found, wanted = files_of(self.workspace), dict[str, str]()
        self._seen = {path: seen for path, seen in self._seen.items() if path in found}
        for path in sorted(found, key=lambda path: (path not in indexed, not SOURCE_NAME.match(path), path)):
            if len(wanted) >= self.max_files and path not in indexed:
                report.skipped[OVER_THE_LIMIT] += 1
            elif (seen := self._look_at(path, found[path])).digest:
                wanted[path] = seen.digest
            else:
                report.skipped[str(seen.left_out)] += 1
        return wanted

    def _look_at(self, path: str, stat: os.stat_result) -> _Seen:
        stamp = stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino
        if path not in self._seen or self._seen[path].stamp != stamp:
            trusted = stamp if time.time_ns() - max(stat.st_mtime_ns, stat.st_ctime_ns) > SETTLING_NS else None
            try:
                digest = hashlib.sha256(indexable_text(self.workspace.folder, path).encode()).hexdigest()
                self._seen[path] = _Seen(trusted, digest)
            except LeftOut as reason:
                self._seen[path] = _Seen(trusted, None, str(reason))
        return self._seen[path]

    def _batches(self, paths: list[str], report: Report) -> Iterator[dict[str, str]]:
        """Read again, so that a large repository is never held in memory."""
        files, chars = dict[str, str](), 0
        for path in paths:
            try:
                files[path] = indexable_text(self.workspace.folder, path)
            except LeftOut as reason:
                self._leave_out(path, str(reason), report)
                continue
            chars += len(files[path])
            if len(files) == FILES_A_CALL or chars >= CHARS_A_CALL:
                yield files
                files, chars = {}, 0
        if files:
            yield files

    def _leave_out(self, path: str, reason: str, report: Report) -> None:
        """It is not offered again until it changes."""
        self._seen[path] = _Seen(self._seen[path].stamp, None, reason)
        report.files, report.to_send = report.files - 1, report.to_send - 1
        report.skipped[reason] += 1
