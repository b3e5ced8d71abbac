"""An ingress replica's line to the others: Postgres's LISTEN and NOTIFY. It connects when it is first needed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import psycopg
from cryptography.exceptions import InvalidTag

from serve_app.crypto.sealing import Sealer
from serve_app.errors import Unavailable
from serve_app.kit.tasks import spawn
from serve_app.live.notices import TOPIC, Notice, opened, sealed
from serve_app.settings import Settings
from serve_app.storage.database import Database

OPEN_TIMEOUT_S = 5.0
RECONNECT_PAUSE_S = 0.5


class Channel:
    def __init__(self, settings: Settings, transit: Sealer) -> None:
        self._settings = settings.model_copy(update={"database_connections": 2})
        self._transit = transit
        self._listening: asyncio.Task[None] | None = None
        self._is_open = asyncio.Event()
        self.listeners: list[Callable[[Notice | None], None]] = []
        """Each is called with `None` after a break, in which notices may have been missed."""

    async def opened(self) -> None:
        if self._listening is None:
            self._database = Database(self._settings)
            self._listening = spawn(self._listen_forever())
        try:
            await asyncio.wait_for(self._is_open.wait(), OPEN_TIMEOUT_S)
        except TimeoutError:
            raise Unavailable("The server cannot reach its database; try again shortly.") from None

    async def stop(self) -> None:
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
            await self._database.close()

    async def publish(self, notices: list[Notice]) -> None:
        payloads = [sealed(notice, self._transit) for notice in notices]
        await self._database.run(f"SELECT pg_notify('{TOPIC}', payload) FROM unnest(%s::text[]) payload", [payloads])

    async def _listen_forever(self) -> None:
        await self._database.open(wait=False)
        while True:
            with suppress(psycopg.Error):
                async with await psycopg.AsyncConnection.connect(
                    self._database.conninfo, autocommit=True
                ) as connection:
                    await connection.execute(f"LISTEN {TOPIC}")
                    self._tell(None)
                    self._is_open.set()
                    async for received in connection.notifies():
                        # Anyone who can connect to the database can notify.
                        with suppress(InvalidTag, ValueError):
                            self._tell(opened(received.payload, self._transit))
            self._is_open.clear()
            await asyncio.sleep(RECONNECT_PAUSE_S)

    def _tell(self, notice: Notice | None) -> None:
        for listener in self.listeners:
            listener(notice)
