"""Serves the plug-in routers, behind the built-in routes and behind the gate."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from urllib.parse import unquote

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from serve_app.errors import InvalidRequest, SetupError
from serve_app.http.call import SCOPE_KEY
from serve_app.http.faults import NO_TELEMETRY, any_apis_error, routing_fault
from serve_app.http.replaying import replaying
from serve_app.kit.faults import reportable
from serve_app.plugins.registry import Plugins, imported
from serve_app.services import Services

_KEPT_ENCODED = re.compile("%(2f|25)", re.IGNORECASE)


class PluginHost:
    def __init__(self, plugins: Plugins, services: Services, built_in_paths: Iterable[str]) -> None:
        self.app = app = FastAPI(
            openapi_url=None, redirect_slashes=False, telemetry=NO_TELEMETRY, dependencies=[Depends(_decode_parts)]
        )
        app.state.services = services
        app.add_middleware(_Faults)
        app.add_exception_handler(HTTPException, routing_fault)
        app.add_exception_handler(RequestValidationError, _invalid)
        for prefix, router in plugins.routers:
            app.include_router(imported(router), prefix=prefix)
        for built_in in built_in_paths:
            for path in plugins.public_paths:
                if _could_lie_under(built_in, path):
                    raise SetupError(f"{path or '/'} cannot be public: the built-in route {built_in} lies under it.")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if SCOPE_KEY not in scope:
            # The gate has let it by as a built-in public path, unchecked.
            raise HTTPException(404)
        # An encoded slash stays within its segment until the route has matched.
        path = unquote(_KEPT_ENCODED.sub(r"%25\1", scope["path"]))
        scope = {**scope, "path": path}
        if all(route.matches(scope)[0] is Match.NONE for route in self.app.router.routes):
            scope["path"] = path.removesuffix("/") + "/"
        await self.app(scope, replaying(scope, receive), send)


class _Faults:
    """Starlette would raise a handler's exception again, and Ray would log its text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def sending(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except Exception as error:
            response = _error_response(error)
            if not has_begun:
                await response(scope, receive, send)


def _decode_parts(connection: HTTPConnection) -> None:
    parts = connection.path_params
    parts.update({name: unquote(part) for name, part in parts.items() if isinstance(part, str)})


async def _invalid(_: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    faults = (f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors()[:10])
    return _error_response(InvalidRequest(f"{'; '.join(faults)}."))


def _error_response(error: Exception) -> Response:
    safe = reportable(error)
    return any_apis_error(safe.detail, safe.status, safe.code)


def _could_lie_under(route: str, public: str) -> bool:
    for own, opened in zip_longest(route.split("/"), public.split("/")):
        if opened is None or (own and own.endswith(":path}")):
            return True
        if own is None or not (own == opened or own.startswith("{")):
            return False
    return True
