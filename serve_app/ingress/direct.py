"""Calls the built-in routes without FastAPI's per-request machinery, which they have no use for."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

Endpoint = Callable[[Request], Awaitable[Response]]


class DirectRoutes:
    """Each of `routes` takes only the request, and returns a finished response. A fixed path wins over a pattern."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app = app
        self._fixed: dict[tuple[str, str], Endpoint] = {}
        self._patterns: defaultdict[str, list[APIRoute]] = defaultdict(list)
        for route in routes:
            if isinstance(route, APIRoute):
                for method in route.methods or ():
                    if route.param_convertors:
                        self._patterns[method].append(route)
                    else:
                        self._fixed[method, route.path] = route.endpoint

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        endpoint = self._endpoint_for(scope) if scope["type"] == "http" else None
        app = await endpoint(Request(scope, receive)) if endpoint else self._app
        await app(scope, receive, send)

    def _endpoint_for(self, scope: Scope) -> Endpoint | None:
        if endpoint := self._fixed.get((scope["method"], scope["path"])):
            return endpoint
        for route in self._patterns.get(scope["method"], ()):
            match, found = route.matches(scope)
            if match is Match.FULL:
                scope.update(found)
                return route.endpoint
        return None
