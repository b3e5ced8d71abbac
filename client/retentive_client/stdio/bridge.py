"""Runs an agent's tool calls: on the server, with what only this machine knows filled in."""

import json
import re
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from pydantic import ValidationError

from retentive_client.client import Client
from retentive_client.errors import ApiError, RetentiveError
from retentive_client.indexing.indexer import Indexer, Report
from retentive_client.remote_tools import RemoteTools
from retentive_client.state import saved_client
from retentive_client.stdio.catalog import CODE_TOOLS, INDEX_TOOL, IndexArguments
from retentive_client.workspace import Workspace

Progress = Callable[[float, float | None, str | None], Awaitable[None]]
PATIENCE_S = 15


class Bridge:
    """Nothing is checked until a call needs it, so that a fault reaches the agent rather than ending the process."""

    def __init__(self, url: str | None, folder: Path) -> None:
        self._url = url
        self._folder = folder
        self._indexers: dict[Workspace, Indexer] = {}
        self._last_indexed: Workspace | None = None
        self._indexing = anyio.Lock()

    @cached_property
    def _client(self) -> Client:
        return saved_client(self._url, patience_s=PATIENCE_S)

    @cached_property
    def _remote(self) -> RemoteTools:
        return RemoteTools(self._client.transport)

    @cached_property
    def _home(self) -> Workspace:
        return Workspace.around(self._folder)

    async def call(self, name: str, arguments: dict[str, Any], progress: Progress) -> str:
        arguments = {key: value for key, value in arguments.items() if value is not None}
        if name == INDEX_TOOL:
            return await self._index(_index_arguments(arguments), progress)
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise RetentiveError("There is no tool of that name; list the tools, and choose one of them.")
        path = str(arguments.pop("path", ""))
        if name in CODE_TOOLS:
            workspace = await run_sync(self._workspace, path, self._last_indexed)
            arguments = await self._freshly_indexed(workspace, progress) | arguments
        else:
            workspace = await run_sync(self._workspace, path)
        return await run_sync(self._remote.call, name, arguments, workspace.scope, abandon_on_cancel=True)

    def _workspace(self, path: str, default: Workspace | None = None) -> Workspace:
        if not path.strip():
            return default or self._home
        given = Path(path.strip()).expanduser()
        return Workspace.at(given if given.is_absolute() else self._home.folder / given)

    async def _index(self, given: IndexArguments, progress: Progress) -> str:
        workspace = await run_sync(self._workspace, given.path)
        async with self._indexing:
            indexer = await run_sync(self._indexer_of, workspace)
            indexer.max_files, self._last_indexed = given.max_files, workspace
            report = await _refreshed(indexer, given.force, progress)
        counts = {"files": report.files, "sent": report.sent, "removed": report.removed, "skipped": report.skipped}
        return json.dumps({"path": str(workspace.folder), "repo": indexer.repo, **counts}, separators=(",", ":"))

    async def _freshly_indexed(self, workspace: Workspace, progress: Progress) -> dict[str, Any]:
        async with self._indexing:
            indexer = await run_sync(self._indexer_of, workspace)
            # An editor may start this anywhere, and a search must not send off whatever is there.
            if not workspace.work_tree and not await run_sync(indexer.indexed_files):
                raise RetentiveError(
                    f"{workspace.folder} is not a git repository and has no index; give the repository's `path`, or "
                    f"call {INDEX_TOOL} for this folder."
                )
            try:
                await _refreshed(indexer, False, progress)
            except ApiError as error:
                # A key that may only read searches the index as it is.
                if error.status != 403 or not await run_sync(indexer.indexed_files):
                    raise
        return {"user_id": indexer.user_id, "repo": indexer.repo}

    def _indexer_of(self, workspace: Workspace) -> Indexer:
        if workspace not in self._indexers:
            self._indexers[workspace] = Indexer(self._client, workspace, self._remote.user_of(workspace.scope))
        return self._indexers[workspace]


async def _refreshed(indexer: Indexer, force: bool, progress: Progress) -> Report:
    """A step at a time, so that a cancelled call stops between two requests."""
    steps, report = indexer.refresh(force), Report()
    while step := await run_sync(next, steps, None):
        report = step
        if report.to_send:
            await progress(report.sent, report.to_send, report.progress())
    return report


def _index_arguments(arguments: dict[str, Any]) -> IndexArguments:
    try:
        return IndexArguments.model_validate(arguments)
    except ValidationError as error:
        fault, takes = error.errors()[0], ", ".join(IndexArguments.model_fields)
        raise RetentiveError(f"`{fault['loc'][0]}`: {fault['msg']}; {INDEX_TOOL} takes {takes}.") from None
