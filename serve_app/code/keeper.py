"""Loads repositories and changes them: in Postgres first, and then in memory."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol
from uuid import UUID

import numpy as np

from serve_app.code.envelope import CodeEnvelope
from serve_app.code.files import CodeFile
from serve_app.code.repository import PAGE_FILES, CodeRepository
from serve_app.code.segments import Arrival
from serve_app.code.shelf import Repo, Shelf
from serve_app.code.vectors import VectorMaker
from serve_app.crypto.vault import Vault
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.errors import TooLarge
from serve_app.kit.pacing import paced
from serve_app.kit.times import now_us
from serve_app.messages.code import PutFiles, RemoveFiles, RepoRef
from serve_app.outlining.outline import Outline, hash_of
from serve_app.records.memory import Scope
from serve_app.records.rows import StoredBank

REMOVALS_PER_COMMIT = 100
STATEMENTS_AT_ONCE = 2


class Banks(Protocol):
    async def stored_bank(self, scope: Scope, *, create: bool) -> StoredBank: ...


class RepoKeeper:
    def __init__(
        self, shelf: Shelf, repository: CodeRepository, banks: Banks, vault: Vault, encoder: EncodingDispatcher
    ) -> None:
        self._shelf = shelf
        self._repository = repository
        self._banks = banks
        self._vault = vault
        self._encoder = encoder
        self.vectors = VectorMaker(repository, encoder)
        # However many repositories load or change, connections are left for memories.
        self._turns = asyncio.Semaphore(STATEMENTS_AT_ONCE)

    @asynccontextmanager
    async def opened(self, ref: RepoRef, *, writing: bool = False) -> AsyncIterator[Repo]:
        with self._shelf.using(ref) as repo:
            repo.writes += writing
            try:
                if not repo.loaded:
                    async with self._changing(repo):
                        await self._load(repo)
                yield repo
            finally:
                repo.writes -= writing
                self.vectors.make_the_rest(repo)

    async def put(self, request: PutFiles) -> int:
        async with self.opened(request.repo, writing=True) as repo:
            changed = [
                file
                async for file in paced(request.files)
                if (old := repo.files.get(file.path)) is None or old.sha256 != hash_of(file.content)
            ]
            if changed:
                outlines = await self._encoder.outlines(changed, repo.envelope.salt)
                await self._write(repo, [outline.path for outline in outlines], outlines)
            self._shelf.confirm(repo)
            return len(changed)

    async def remove(self, request: RemoveFiles) -> int:
        async with self.opened(request.repo, writing=True) as repo:
            paths = list(repo.files if request.paths is None else repo.files.keys() & request.paths)
            for start in range(0, len(paths), REMOVALS_PER_COMMIT):
                await self._write(repo, paths[start : start + REMOVALS_PER_COMMIT], [])
            self._shelf.confirm(repo)
            return len(paths)

    async def names(self, scope: Scope) -> list[str]:
        envelope = await self._envelope(scope)
        rows = await self._repository.sealed_names(envelope.bank_id, envelope.wrapped_key)
        return sorted([envelope.open_name(*row) async for row in paced(rows)])

    async def _envelope(self, scope: Scope, *, create: bool = False) -> CodeEnvelope:
        return CodeEnvelope(self._vault, scope, await self._banks.stored_bank(scope, create=create))

    @asynccontextmanager
    async def _changing(self, repo: Repo) -> AsyncIterator[None]:
        async with repo.lock:
            self._shelf.confirm(repo)
            try:
                yield
            except TooLarge:
                raise
            except BaseException:
                # Whatever Postgres now has, a reload will show it.
                self._shelf.discard(repo)
                raise

    async def _load(self, repo: Repo) -> None:
        if repo.loaded:
            return
        repo.envelope = await self._envelope(repo.ref.scope)
        repo_id = repo.envelope.repo_id(repo.ref.name)
        repo.version = await self._repository.take_over(repo_id)
        last, more = UUID(int=0), bool(repo.version)
        while more:
            async with self._turns:
                page = await self._repository.read_page(repo_id, last)
                arrivals = [self._arrival(repo.envelope.open_file(repo_id, row)) async for row in paced(page)]
                await self._show(repo, [], arrivals)
            if more := len(page) == PAGE_FILES:
                last = page[-1].id
        repo.loaded = True

    async def _write(self, repo: Repo, paths: list[str], outlines: list[Outline]) -> None:
        """Replace whichever of `paths` it has with `outlines`."""
        async with self._changing(repo), self._turns:
            removed = [repo.files[path] for path in paths if path in repo.files]
            arrivals = [self._arrival(outline) async for outline in paced(outlines)]
            growth_bytes = sum(file.ram_bytes for file, _ in arrivals) - sum(file.ram_bytes for file in removed)
            if growth_bytes > max(0, self._shelf.budget_bytes - repo.ram_bytes):
                raise TooLarge(
                    "This repository's index would pass the shard's memory for code (RETENTIVE_SHARD_CODE_BYTES); "
                    "index fewer files."
                )
            if not repo.version:
                repo.envelope = await self._envelope(repo.ref.scope, create=True)
            envelope, change = repo.envelope, repo.change()
            change.repo_id = repo_id = envelope.repo_id(repo.ref.name)
            change.old_version, change.version = repo.version, max(now_us(), repo.version + 1)
            change.sealed_name = envelope.seal_name(repo.ref.name)
            change.removals = [envelope.file_id(repo_id, file.path) for file in removed]
            change.puts = [envelope.seal_file(repo_id, outline) async for outline in paced(outlines)]
            change.growth = await _growth([file for file, _ in arrivals], removed)
            self._shelf.confirm(repo)
            await self._repository.commit(change)
            await self._show(repo, removed, arrivals)
            repo.version = change.version if repo.files else 0

    async def _show(self, repo: Repo, removed: list[CodeFile], arrivals: list[Arrival]) -> None:
        await self.vectors.reuse(repo, [file for file, _ in arrivals])
        await repo.revise(removed, arrivals)
        self._shelf.confirm(repo)
        self._shelf.make_room()

    def _arrival(self, outline: Outline) -> Arrival:
        return Arrival(CodeFile(outline, self._encoder.dimension), np.frombuffer(outline.entries, "<u8"))


async def _growth(added: list[CodeFile], removed: list[CodeFile]) -> dict[int, int]:
    uses: Counter[int] = Counter()
    for files, count in ((added, uses.update), (removed, uses.subtract)):
        async for file in paced(files):
            count(file.chunks["key"].tolist())
    return {key: growth for key, growth in uses.items() if growth}
