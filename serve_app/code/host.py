"""A shard's answers to requests about code."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from serve_app.code.corpus import Corpus
from serve_app.code.finder import find
from serve_app.code.keeper import RepoKeeper
from serve_app.code.localizer import localize
from serve_app.code.report import title_of
from serve_app.code.schemas import CodeResult, Listing
from serve_app.code.shelf import Shelf
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.errors import NotFound
from serve_app.kit.arrays import Floats
from serve_app.kit.pacing import paced
from serve_app.messages.code import CodeRequest, ListFiles, ListRepos, Localize, PutFiles, RemoveFiles, SearchCode

Question = TypeVar("Question", SearchCode, Localize)

MEANING_CHARS = 300
"""The model reads this much of a query, on the loop that serves memories too."""

# Ranking is mostly NumPy, which lets go of the GIL.
_ranking = ThreadPoolExecutor(1, "code")


class CodeHost:
    def __init__(self, shelf: Shelf, keeper: RepoKeeper, encoder: EncodingDispatcher) -> None:
        self._shelf = shelf
        self._keeper = keeper
        self._encoder = encoder

    def stop(self) -> None:
        self._keeper.vectors.stop()

    async def answer(self, request: CodeRequest) -> object:
        match request:
            case PutFiles():
                return await self._keeper.put(request)
            case RemoveFiles():
                return await self._keeper.remove(request)
            case ListRepos(scope):
                return await self._keeper.names(scope)
            case ListFiles():
                return await self._list(request)
            case SearchCode():
                return await self._rank(find, request, request.query)
            case Localize():
                return await self._rank(localize, request, title_of(request.report))

    async def _list(self, request: ListFiles) -> Listing:
        async with self._keeper.opened(request.repo) as repo:
            files, unencoded = list(repo.files.values()), list(repo.unencoded.values())
            hashes = {file.path: file.sha256 async for file in paced(files)}
            pending = sum([int(file.lacks_vector.sum()) async for file in paced(unencoded)])
            self._shelf.confirm(repo)
            return Listing(hashes, pending)

    async def _rank(
        self, rank: Callable[[Corpus, Question, Floats], list[CodeResult]], question: Question, text: str
    ) -> list[CodeResult]:
        async with self._keeper.opened(question.repo) as repo:
            if not repo.files:
                self._shelf.confirm(repo)
                raise NotFound(f"Nothing is indexed for the repository `{question.repo.name}`; index it first.")
            corpus, encoded = (
                repo.corpus(),
                await self._encoder.query(text[:MEANING_CHARS], question.repo.scope.tenant_id),
            )
            results = await asyncio.get_running_loop().run_in_executor(_ranking, rank, corpus, question, encoded.vector)
            self._shelf.confirm(repo)
            return results
