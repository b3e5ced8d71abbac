"""The outermost middleware. No route runs before its key, its tenant's limits and its size are checked."""

import asyncio
import time
from urllib.parse import parse_qs

from starlette.types import ASGIApp, Receive, Scope, Send

from serve_app.access.admission import Admission, Ticket
from serve_app.access.authenticator import Authenticator
from serve_app.access.starts import Starts
from serve_app.console.endpoints import CONSOLE_PATH
from serve_app.errors import InvalidRequest, TooLarge
from serve_app.http.bodies import error_response
from serve_app.http.call import ANONYMOUS, SCOPE_KEY, SOCKET_PATH, Call
from serve_app.http.headers import headers_for, preflight
from serve_app.http.intake import TICKET_KEY, admit_values, next_part
from serve_app.http.openapi import ASSETS_PATH, DOCS_PATHS
from serve_app.http.request_ids import request_id_of
from serve_app.ingress.answering import Answer, Onlookers
from serve_app.kit.faults import reportable
from serve_app.kit.origin import current_origin
from serve_app.routes.operators import LIVE_PATH, METRICS_PATH, READY_PATH
from serve_app.settings import Settings
from serve_app.traffic.kinds import kind_of

HEALTH_PATHS = frozenset({"/health", LIVE_PATH, READY_PATH, "/v1/health", "/api/health"})
PUBLIC_PATHS = frozenset({"/api/auth/status", CONSOLE_PATH, METRICS_PATH, *HEALTH_PATHS, *DOCS_PATHS})
"""They take no tenant's key. The metrics check a token of their own."""
PUBLIC_FOLDERS = (ASSETS_PATH + "/", CONSOLE_PATH + "/")


class Gate:
    def __init__(
        self,
        app: ASGIApp,
        authenticator: Authenticator,
        admission: Admission,
        settings: Settings,
        opened: list[str],
        onlookers: Onlookers,
    ) -> None:
        """`opened` has the plug-ins' public paths."""
        self._app = app
        self._onlookers = onlookers
        self._authenticator = authenticator
        self._admission = admission
        self._starts = Starts(settings.device == "cuda")
        self._max_body_bytes = settings.max_body_bytes
        self._max_body_values, self._max_body_wait_s = settings.max_body_values, settings.max_body_wait_s
        self._opened = tuple(f"{path}/" for path in opened)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        sent_path, method = scope["raw_path"].decode("latin-1").lstrip("/"), scope.get("method", "")
        scope["path"] = path = "/" + sent_path.removesuffix("/")
        is_public, headers = path in PUBLIC_PATHS or path.startswith(PUBLIC_FOLDERS), dict(scope["headers"])
        added = headers_for(path, not is_public or path in HEALTH_PATHS, b"origin" in headers)
        kind = "public" if is_public or method == "OPTIONS" else kind_of(method, path)
        answer = Answer(send, self._onlookers, request_id_of(headers), kind, added)
        outer_origin = current_origin.set(answer.origin)
        try:
            if kind == "public":
                await (preflight(headers) if method == "OPTIONS" else self._app)(scope, receive, answer.send)
            else:
                await self._admit(scope, receive, answer, headers, sent_path.endswith("/"))
        except Exception as error:
            await error_response(reportable(error), path)(scope, receive, answer.send)
        finally:
            if scope["type"] == "http":
                answer.end()
            current_origin.reset(outer_origin)

    async def _admit(
        self, scope: Scope, receive: Receive, answer: Answer, headers: dict[bytes, bytes], had_final_slash: bool
    ) -> None:
        path = scope["path"]
        if scope["type"] == "websocket" and path == SOCKET_PATH:
            _move_token(scope, headers)
        caller, target = ANONYMOUS, (answer.arrived_at, path, had_final_slash, scope["query_string"])
        if not f"{path}/".startswith(self._opened):
            caller = await self._authenticator.authenticate(headers.get(b"authorization", b"").decode("latin-1"))
            answer.is_for(caller, path)
        if scope["type"] == "websocket":
            self._admission.admit(caller).release()
            scope[SCOPE_KEY] = Call(caller, b"", *target, False)
            await self._app(scope, receive, answer.send)
            return
        self._check_size(int(headers.get(b"content-length", 0)))
        ticket, tally, body = self._admission.admit(caller, answer.kind == "chat"), answer.tally, b""
        scope[TICKET_KEY] = ticket
        tally.admitted += 1
        end_turn = None
        try:
            if answer.kind != "chat":
                end_turn = await self._starts.begin(caller.tenant_id)
            body = await self._read_body(receive, ticket)
            tally.admitted_bytes += len(body)
            await admit_values(scope, "The request body", body, self._max_body_values)
            scope[SCOPE_KEY] = Call(caller, body, *target, b"mem0-user-id" in headers)
            await _to_the_end(self._app, scope, receive, answer.send)
        finally:
            if end_turn:
                end_turn()
            ticket.release()
            tally.admitted -= 1
            tally.admitted_bytes -= len(body)

    async def _read_body(self, receive: Receive, ticket: Ticket) -> bytes:
        chunks, size, due_at = [], 0, time.monotonic() + self._max_body_wait_s
        while True:
            message = await next_part(receive, due_at, size)
            if message["type"] == "http.disconnect":
                raise InvalidRequest("The connection closed before the body ended.")
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            self._check_size(size)
            ticket.take_bytes(len(chunks[-1]))
            if not message.get("more_body"):
                return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            raise TooLarge(f"The request body is larger than {self._max_body_bytes:,} bytes.")


def _move_token(scope: Scope, headers: dict[bytes, bytes]) -> None:
    """A browser can send it only in the URL. It is taken out of there, since the HTTP server logs a socket's URL."""
    for token in parse_qs(scope["query_string"]).get(b"token", ())[:1]:
        headers[b"authorization"] = b"Bearer " + token
    scope["query_string"], scope["headers"] = b"", list(headers.items())


async def _to_the_end(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """A shard works on after a client has left, so the request keeps its place in the queue until then."""
    work = asyncio.ensure_future(app(scope, receive, send))
    try:
        await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.gather(work, return_exceptions=True)
        raise
