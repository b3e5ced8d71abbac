"""The native API."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, Unpack

from retentive_client.errors import RetentiveError
from retentive_client.models import (
    CodeIndex,
    CodeResult,
    Forgotten,
    Indexed,
    Ingested,
    MemoryFields,
    NewMemory,
    QueryResult,
    Results,
    Scope,
    TaggedScope,
)
from retentive_client.settings import api_key, server_url
from retentive_client.transport import Answer, Transport


class Client:
    """Safe to share between threads; from a coroutine, call it through `asyncio.to_thread`.

    `url` and `key` default to BLINK_API_URL and BLINK_API_KEY. A 429 or 503 is retried for up to `patience_s`.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout_s: float = 120, patience_s: float = 30
    ) -> None:
        self.transport = Transport(server_url(url), api_key(key), timeout_s, patience_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()

    def ingest(self, text: str, **fields: Unpack[MemoryFields]) -> Ingested:
        """Once this returns, the memory is durable and the next query finds it. A repeat stores nothing twice."""
        return self._send("POST /v1/blink/ingest", Ingested, fields, MemoryFields, text=text)

    def ingest_batch(self, memories: Iterable[NewMemory]) -> list[Ingested]:
        """Up to 1,000 memories, for any users: all of them, or none."""
        checked = [_known(memory, NewMemory) for memory in memories]
        return self.transport.send("POST /v1/blink/ingest/batch", Results[Ingested], {"memories": checked}).results

    def query(
        self,
        query: str,
        *,
        top_k: int = 5,
        mode: Literal["retrieve", "synthesize"] = "retrieve",
        filters: Mapping[str, Any] | None = None,
        **scope: Unpack[TaggedScope],
    ) -> QueryResult:
        asked = {"query": query, "top_k": top_k, "mode": mode, "filters": filters and dict(filters)}
        return self._send("POST /v1/blink/query", QueryResult, scope, TaggedScope, **asked)

    def forget(self, memory_id: str, **scope: Unpack[Scope]) -> Forgotten:
        """Erase one memory."""
        # Were a `None` left out, a `user_id` beside it would erase the whole user.
        return self._send("DELETE /v1/blink/forget", Forgotten, scope, Scope, memory_id=memory_id or "")

    def forget_user(self, user_id: str, *, project_id: str | None = None, org_id: str | None = None) -> Forgotten:
        """Erase all of a user, in every project unless one is named."""
        scope = {"user_id": user_id, "project_id": project_id, "org_id": org_id}
        return self.transport.send("DELETE /v1/blink/forget", Forgotten, scope)

    def index_code(
        self, repo: str, files: Mapping[str, str], *, removed: Iterable[str] = (), **scope: Unpack[Scope]
    ) -> Indexed:
        """`files` holds the content of up to 500 paths."""
        sent = [{"path": path, "content": content} for path, content in files.items()]
        return self._send("POST /v1/code/index", Indexed, scope, Scope, repo=repo, files=sent, removed=list(removed))

    def code_index(self, repo: str, **scope: Unpack[Scope]) -> CodeIndex:
        return self._send("GET /v1/code/index", CodeIndex, scope, Scope, repo=repo)

    def code_repos(self, **scope: Unpack[Scope]) -> list[str]:
        return self._send("GET /v1/code/index", dict[str, list[str]], scope, Scope)["repos"]

    def delete_code_index(self, repo: str, **scope: Unpack[Scope]) -> None:
        self._send("DELETE /v1/code/index", dict[str, Any], scope, Scope, repo=repo)

    def search_code(
        self,
        repo: str,
        query: str,
        *,
        top_k: int = 10,
        language: str | None = None,
        path_prefix: str | None = None,
        **scope: Unpack[Scope],
    ) -> list[CodeResult]:
        asked = {"repo": repo, "query": query, "top_k": top_k, "language": language, "path_prefix": path_prefix}
        return self._send("POST /v1/code/search", Results[CodeResult], scope, Scope, **asked).results

    def localize(
        self,
        repo: str,
        bug_description: str,
        *,
        stack_trace: str | None = None,
        top_k: int = 10,
        **scope: Unpack[Scope],
    ) -> list[CodeResult]:
        """The files most likely to hold the bug, each with its `reason`."""
        asked = {"repo": repo, "bug_description": bug_description, "stack_trace": stack_trace, "top_k": top_k}
        return self._send("POST /v1/code/localize", Results[CodeResult], scope, Scope, **asked).results

    def _send(
        self, route: str, answer: type[Answer], options: Mapping[str, Any], shape: type, **fields: object
    ) -> Answer:
        return self.transport.send(route, answer, _known(options, shape) | fields)


def _known(options: Mapping[str, Any], shape: type) -> dict[str, Any]:
    """The server ignores fields that it does not know, so a misspelt scope would go unnoticed."""
    for name in options.keys() - shape.__annotations__.keys():
        raise RetentiveError(f"Unknown field `{name}`; this takes {', '.join(shape.__annotations__)}.")
    return dict(options)
