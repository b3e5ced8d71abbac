"""One tool call: who makes it, whose memories it means, and its way to the routes that do the work."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar
from urllib.parse import quote, unquote, urlencode

import msgspec
from fastapi import Request
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute

from serve_app.crypto.vault import Vault
from serve_app.http.call import SCOPE_KEY, call_of
from serve_app.records.scope_ids import clean_scope_id
from serve_app.services import Services

Answer = TypeVar("Answer")

SCOPE_HEADER = "Retentive-Scope"
"""Names the repository that the agent works in, percent-encoded."""
DEFAULT_USER = "default"


class Host:
    """What the tools of one ingress replica work with."""

    def __init__(self, services: Services, vault: Vault, routes: Sequence[BaseRoute]) -> None:
        self.services = services
        self.vault = vault
        self.endpoints = {
            f"{method} {route.path_format}": route.endpoint
            for route in routes
            if isinstance(route, APIRoute)
            for method in route.methods or ()
        }


class Visit:
    def __init__(self, host: Host, request: Request) -> None:
        self.host = host
        self._request = request
        self._call = call_of(request)
        self.caller = self._call.caller
        scope = request.headers.get(SCOPE_HEADER)
        self._repository = None if scope is None else clean_scope_id(SCOPE_HEADER, unquote(scope))

    def default_ids(self) -> dict[str, str]:
        """A repository is a user of its own. For a key that may touch only one user, it is an app of that user."""
        if self.caller.user_id and self._repository:
            return {"user_id": self.caller.user_id, "app_id": self._repository}
        return {"user_id": self.caller.user_id or self._repository or DEFAULT_USER}

    def completed(self, ids: dict[str, str], filtered_by: Sequence[str] = ()) -> dict[str, str]:
        """`ids` with the defaults. Only a named user leaves a repository; outside one, any entity is a scope."""
        named = {*ids, *filtered_by}
        if "user_id" in named or (named and not self._repository):
            return ids
        return {entity: name for entity, name in self.default_ids().items() if entity not in named} | ids

    async def ask(
        self,
        route: str,
        answer: type[Answer],
        body: object = None,
        *,
        query: dict[str, object] | None = None,
        parts: dict[str, str] | None = None,
        in_one_project: bool = False,
    ) -> Answer:
        """Run a route in this process, under the same key, and keep what `answer` has fields for."""
        method, template = route.split()
        encoded_parts = {name: quote(part, safe="") for name, part in (parts or {}).items()}
        call = replace(
            self._call,
            body=b"" if body is None else msgspec.json.encode(body),
            path=template.format_map(encoded_parts),
            had_final_slash=True,
            query_string=urlencode(query).encode() if query else b"",
            has_mem0_header=in_one_project,
        )
        scope = {**self._request.scope, "method": method, "path_params": encoded_parts, SCOPE_KEY: call}
        response = await self.host.endpoints[route](Request(scope))
        return msgspec.json.decode(response.body, type=answer)
