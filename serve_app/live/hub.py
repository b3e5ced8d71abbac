"""Hands each notice to this replica's sockets that watch its block. With no notices, it does nothing."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from serve_app.access.authenticator import Authenticator
from serve_app.desk.view import ClusterView
from serve_app.errors import Overloaded, RetentiveError, Unauthorized
from serve_app.kit.tasks import spawn
from serve_app.live.channel import Channel
from serve_app.live.notices import Notice
from serve_app.live.watcher import POLICY_VIOLATION, TRY_LATER, Watcher
from serve_app.settings import Settings

DEBOUNCE_S = 0.1


class Hub:
    def __init__(self, settings: Settings, channel: Channel, authenticator: Authenticator, view: ClusterView) -> None:
        self.channel = channel
        self._settings = settings
        self._authenticator = authenticator
        self._view = view
        self._watchers: set[Watcher] = set()
        self._by_tenant: Counter[int] = Counter()
        self._by_block: dict[tuple[int, str], set[Watcher]] = {}
        self._debouncing: set[Notice] = set()
        channel.listeners.append(self._hear)

    def start(self) -> None:
        self._guarding = spawn(self._close_on_revocation())

    def stop(self) -> None:
        self._guarding.cancel()

    @contextmanager
    def holding(self, watcher: Watcher) -> Iterator[None]:
        tenant_id = watcher.caller.tenant_id
        if self._by_tenant[tenant_id] >= self._settings.max_tenant_sockets:
            raise Overloaded("This tenant has too many sockets open.")
        self._by_tenant[tenant_id] += 1
        self._watchers.add(watcher)
        try:
            yield
        finally:
            self._by_tenant[tenant_id] -= 1
            self._watchers.remove(watcher)
            for name in watcher.names:
                self._by_block[tenant_id, name].remove(watcher)
                if not self._by_block[tenant_id, name]:
                    del self._by_block[tenant_id, name]

    def subscribe(self, watcher: Watcher, name: str) -> None:
        """The block is not looked up, so one that the key cannot see is like one that does not exist yet."""
        if name in watcher.names or len(watcher.names) < self._settings.max_tenant_blocks:
            watcher.names.add(name)
            self._by_block.setdefault((watcher.caller.tenant_id, name), set()).add(watcher)
            watcher.push(_message("refresh", name))

    def _hear(self, notice: Notice | None) -> None:
        if notice is None:
            for (_, name), watchers in self._by_block.items():
                for watcher in watchers:
                    watcher.push(_message("refresh", name))
        elif notice.chunk is not None:
            self._tell(notice, _message("stream", notice.name, chunk=notice.chunk))
        elif (notice.tenant_id, notice.name) in self._by_block:
            about = Notice(notice.tenant_id, notice.org_id, notice.project_id, notice.name)
            if about not in self._debouncing:
                self._debouncing.add(about)
                asyncio.get_running_loop().call_later(DEBOUNCE_S, self._refresh, about)

    def _refresh(self, about: Notice) -> None:
        self._debouncing.remove(about)
        self._tell(about, _message("refresh", about.name))

    def _tell(self, about: Notice, message: str) -> None:
        for watcher in self._by_block.get((about.tenant_id, about.name), ()):
            if watcher.caller.may_touch(about.org_id, about.project_id):
                watcher.push(message)

    async def _close_on_revocation(self) -> None:
        while True:
            await self._view.keys_changed.wait()
            self._view.keys_changed.clear()
            for watcher in list(self._watchers):
                await self.check_key(watcher)

    async def check_key(self, watcher: Watcher) -> None:
        try:
            watcher.caller = await self._authenticator.authenticate(watcher.authorization)
        except RetentiveError as error:
            watcher.drop(POLICY_VIOLATION if isinstance(error, Unauthorized) else TRY_LATER)


def _message(kind: str, name: str, **more: str) -> str:
    return msgspec.json.encode({"type": kind, "block": name, **more}).decode()
