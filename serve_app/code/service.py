"""The code service at the ingress, onto which the routes and the MCP tools are translations."""

import asyncio

from serve_app.code.schemas import (
    CodeResult,
    CodeSearchRequest,
    Indexed,
    IndexRequest,
    Listing,
    LocalizeRequest,
    RepoRequest,
    Skipped,
)
from serve_app.code.screening import MAX_PATH_CHARS, clean_path, forward_slashes, reason_to_skip
from serve_app.encoding.parcels import parcels_of
from serve_app.errors import InvalidRequest, item_faults
from serve_app.governance.directory import ProjectDirectory
from serve_app.http.values import checked_text, choose
from serve_app.kit.pacing import paced
from serve_app.memories.routing import Reply, ShardRouter
from serve_app.memories.schemas import ScopeId
from serve_app.messages.code import (
    CodeRequest,
    ListFiles,
    ListRepos,
    Localize,
    PutFiles,
    RemoveFiles,
    RepoRef,
    SearchCode,
)
from serve_app.outlining.languages import LANGUAGES, language_named
from serve_app.outlining.outline import SourceFile
from serve_app.records.callers import Caller
from serve_app.records.memory import Scope
from serve_app.records.scope_ids import clean_scope_id
from serve_app.settings import Settings

MAX_FILES = 500
MAX_REMOVED = 100_000
MAX_TOP_K = 100
PARCEL_CHARS = 250_000
"""A call goes to its shard in parcels, each of which is handled between other tenants' queries."""
PARCELS_AT_ONCE = 3


class CodeService:
    def __init__(self, settings: Settings, router: ShardRouter, projects: ProjectDirectory) -> None:
        self._settings = settings
        self._router = router
        self._projects = projects

    async def index(self, caller: Caller, request: IndexRequest) -> Indexed:
        caller.require_writer()
        repo = await self._repo(caller, request)
        files, removed = await _checked_paths(request.files or [], request.removed or [])
        kept, skipped = [], []
        async for file in paced(files):
            if reason := reason_to_skip(file, self._settings.max_code_file_bytes):
                skipped.append(Skipped(file.path, reason))
            else:
                kept.append(file)
        indexed = await self._put(repo, kept)
        # Last, so that code which has only moved keeps its vectors. A skipped file's earlier version goes too.
        removed += [each.path for each in skipped]
        gone = await self._ask(repo.scope, RemoveFiles(repo, removed), int) if removed else 0
        return Indexed(indexed, len(kept) - indexed, gone, skipped)

    async def delete(self, caller: Caller, request: RepoRequest) -> int:
        """Returns how many files the repository had."""
        caller.require_writer()
        repo = await self._repo(caller, request)
        return await self._ask(repo.scope, RemoveFiles(repo, None), int)

    async def files(self, caller: Caller, request: RepoRequest) -> Listing:
        repo = await self._repo(caller, request)
        return await self._ask(repo.scope, ListFiles(repo), Listing)

    async def repos(
        self, caller: Caller, user_id: ScopeId, org_id: ScopeId = None, project_id: ScopeId = None
    ) -> list[str]:
        scope = await self._scope(caller, user_id, org_id, project_id)
        return await self._ask(scope, ListRepos(scope), list[str])

    async def search(self, caller: Caller, request: CodeSearchRequest) -> list[CodeResult]:
        repo = await self._repo(caller, request)
        query = checked_text("query", request.query, self._settings.max_query_chars)
        language = choose("language", language_named(request.language), LANGUAGES) if request.language else None
        prefix = forward_slashes(request.path_prefix or "")
        if len(prefix) > MAX_PATH_CHARS:
            raise InvalidRequest(f"`path_prefix` is longer than {MAX_PATH_CHARS:,} characters.")
        search = SearchCode(repo, query, _top_k(request.top_k), language, prefix)
        return await self._ask(repo.scope, search, list[CodeResult])

    async def localize(self, caller: Caller, request: LocalizeRequest) -> list[CodeResult]:
        repo = await self._repo(caller, request)
        given = {"bug_description": request.bug_description, "stack_trace": request.stack_trace or ""}
        limit = self._settings.max_query_chars
        parts = [checked_text(field, text, limit) for field, text in given.items() if text.strip()]
        if not parts:
            raise InvalidRequest("Give a `bug_description`, a `stack_trace` or both.")
        localize = Localize(repo, "\n".join(parts), _top_k(request.top_k), bool(request.explain))
        return await self._ask(repo.scope, localize, list[CodeResult])

    async def _put(self, repo: RepoRef, files: list[SourceFile]) -> int:
        parcels = parcels_of(files, lambda file: len(file.content), PARCEL_CHARS)

        async def send() -> int:
            return sum([await self._ask(repo.scope, PutFiles(repo, each), int) for each in parcels])

        try:
            return sum(await asyncio.gather(*(send() for _ in range(PARCELS_AT_ONCE))))
        finally:
            # After a failure, the other senders find nothing more to send.
            parcels.close()

    async def _ask(self, scope: Scope, request: CodeRequest, reply_type: type[Reply]) -> Reply:
        try:
            return await self._router.call(scope.partition, request, reply_type)
        except UnicodeEncodeError:
            raise InvalidRequest("The request holds a lone surrogate, which is not valid Unicode.") from None

    async def _repo(self, caller: Caller, request: RepoRequest) -> RepoRef:
        scope = await self._scope(caller, request.user_id, request.org_id, request.project_id)
        return RepoRef(scope, clean_scope_id("repo", request.repo))

    async def _scope(self, caller: Caller, user_id: ScopeId, org_id: ScopeId, project_id: ScopeId) -> Scope:
        return (await self._projects.users_bank(caller, org_id, project_id, user_id)).scope()


async def _checked_paths(files: list[SourceFile], removed: list[str]) -> tuple[list[SourceFile], list[str]]:
    for field, items, limit in (("files", files, MAX_FILES), ("removed", removed, MAX_REMOVED)):
        if len(items) > limit:
            raise InvalidRequest(f"`{field}` may hold at most {limit:,} items; send the rest in another call.")
    contents, gone = {}, []
    for place, file in enumerate(files):
        with item_faults("files", place):
            if (path := clean_path(file.path)) in contents:
                raise InvalidRequest("This path is given twice.")
            contents[path] = file.content
    async for place, given in paced(enumerate(removed)):
        with item_faults("removed", place):
            if (path := clean_path(given)) in contents:
                raise InvalidRequest("This path is also in `files`.")
            gone.append(path)
    return [SourceFile(*item) for item in contents.items()], gone


def _top_k(top_k: int | None) -> int:
    if top_k is not None and not 1 <= top_k <= MAX_TOP_K:
        raise InvalidRequest(f"`top_k` must be from 1 to {MAX_TOP_K}.")
    return top_k or 10
