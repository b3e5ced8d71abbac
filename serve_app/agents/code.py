"""The tools that search an indexed repository."""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from serve_app.agents.results import Compact
from serve_app.agents.tools import Arguments, Count, tool
from serve_app.agents.visit import Visit
from serve_app.errors import InvalidRequest, NotFound

MAX_NAMED_REPOS = 20
MAX_SNIPPET_CHARS = 600
"""Enough to choose by. An agent reads the file itself."""


class InRepository(Arguments, kw_only=True):
    repo: Annotated[str | UnsetType, Meta(description="The index's name. Needed only if there are several.")] = UNSET
    user_id: Annotated[str | UnsetType, Meta(description="Whose index it is, if not the usual user's.")] = UNSET


class CodeSearch(InRepository, kw_only=True):
    query: Annotated[str, Meta(description="What the code does, such as `retries a failed upload`.")]
    top_k: Count = 8
    language: Annotated[str | UnsetType, Meta(description="python, typescript, javascript, rust or go.")] = UNSET
    path_prefix: Annotated[str | UnsetType, Meta(description="Only under this folder, such as `src/`.")] = UNSET


class BugReport(InRepository, kw_only=True):
    bug_description: Annotated[str, Meta(description="The whole report, with its error messages and names.")] = ""
    stack_trace: Annotated[str | UnsetType, Meta(description="As it was printed.")] = UNSET
    top_k: Count = 5


class Place(Compact, kw_only=True):
    path: str
    symbol: str | None = None
    start_line: int
    end_line: int
    score: float
    reason: str | None = None
    snippet: str


class Places(Struct):
    results: list[Place]


class Repos(Struct):
    repos: list[str]


@tool("reads")
async def search_code_by_behavior(visit: Visit, given: CodeSearch) -> Places:
    """Find the functions and classes that do something, from a description in plain words. Use it when you do not know
    what they are called; for an exact name or string, grep is better."""
    return await _places(visit, "POST /v1/code/search", given)


@tool("reads")
async def find_bug_candidates(visit: Visit, given: BugReport) -> Places:
    """Rank the files most likely to hold a bug, each with the suspected lines and the reason. Use it first when given a
    bug report, a failing test or a stack trace, and then read the top files."""
    return await _places(visit, "POST /v1/code/localize", given)


async def _places(visit: Visit, route: str, given: InRepository) -> Places:
    user_id = visit.completed(given.entity_ids())["user_id"]
    body = msgspec.to_builtins(given) | {"user_id": user_id, "repo": given.repo or await _only_repo(visit, user_id)}
    places = await visit.ask(route, Places, body)
    for place in places.results:
        place.score = round(place.score, 3)
        if len(place.snippet) > MAX_SNIPPET_CHARS:
            place.snippet = place.snippet[:MAX_SNIPPET_CHARS].rsplit("\n", 1)[0] + "\n..."
    return places


async def _only_repo(visit: Visit, user_id: str) -> str:
    repos = (await visit.ask("GET /v1/code/index", Repos, query={"user_id": user_id})).repos
    if not repos:
        raise NotFound(
            f"No repository is indexed for the user {user_id}; run `retentive-mcp index` in the repository, and give "
            "the `user_id` and `repo` that it prints."
        )
    if len(repos) > 1:
        raise InvalidRequest(f"Several repositories are indexed; give `repo`: {', '.join(repos[:MAX_NAMED_REPOS])}.")
    return repos[0]
