"""Turns an Authorization header into a caller, from a cache that is never over a second old."""

from serve_app.access.tokens import token_digest
from serve_app.crypto.vault import Vault
from serve_app.desk.interface import Metadata
from serve_app.desk.view import ClusterView
from serve_app.errors import Overloaded, Unauthorized
from serve_app.kit.tasks import SingleFlight
from serve_app.records.callers import Caller

MAX_CACHED_KEYS = 100_000
MAX_LOOKUPS_AT_ONCE = 256


class Authenticator:
    def __init__(self, vault: Vault, metadata: Metadata, view: ClusterView) -> None:
        self._vault = vault
        self._metadata = metadata
        self._view = view
        self._callers: dict[bytes, Caller] = {}
        self._version = 0
        self._lookups: SingleFlight[tuple[int, bytes], Caller | None] = SingleFlight()

    async def authenticate(self, authorization: str) -> Caller:
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() not in ("bearer", "token") or not token:
            raise Unauthorized("Send an API key in the header `Authorization: Bearer <key>`.")
        await self._view.ensure_fresh()
        if self._version != self._view.keys_version:
            self._version, self._callers = self._view.keys_version, {}
        digest = token_digest(self._vault, token.strip())
        return self._callers.get(digest) or await self._look_up(digest)

    async def _look_up(self, digest: bytes) -> Caller:
        if len(self._lookups) >= MAX_LOOKUPS_AT_ONCE:
            raise Overloaded("Too many new keys are being checked; try again shortly.")
        # If the version moves meanwhile, the answer lands in the cache that was thrown away.
        callers = self._callers
        caller = await self._lookups.join((self._version, digest), lambda: self._metadata.find_caller(digest))
        if caller is None:
            raise Unauthorized("The API key is unknown or has been revoked.")
        if len(callers) >= MAX_CACHED_KEYS:
            callers.clear()
        callers[digest] = caller
        return caller
