"""The root key in a running process, which follows a rotation when it first meets a value under the new key."""

import asyncio
import threading
import time
from collections.abc import Callable

from serve_app.crypto.key_ring import KeyRing, generation_of
from serve_app.kit.faults import logger, reportable

LOOP_WAIT_S = 0.02
THREAD_WAIT_S = 10.0
ASK_INTERVAL_S = 1.0
"""After a failure, so that requests cannot flood a KMS."""


class RootSealer:
    def __init__(self, ring: KeyRing, find_present: Callable[[], KeyRing]) -> None:
        """`find_present` asks Postgres and the providers, so it may be slow."""
        self.ring = ring
        self._find_present = find_present
        self._starting = threading.Lock()
        self._asking: threading.Thread | None = None
        self._asked_at = self._quiet_until = 0.0

    def seal(self, plain: bytes, context: str) -> bytes:
        return self.ring.seal(plain, context)

    def open(self, sealed: bytes, context: str) -> bytes:
        """Raises `TryAgain` while a newer key is on its way. An event loop waits only briefly for it."""
        if generation_of(sealed) > self.ring.generation:
            self._await_newer()
        return self.ring.open(sealed, context)

    def catch_up(self, generation: int) -> None:
        """Blocks until it seals under that generation, or raises `SetupError`."""
        if generation > self.ring.generation:
            self._adopt()

    def _await_newer(self) -> None:
        with self._starting:
            if not (self._asking and self._asking.is_alive()) and time.monotonic() >= self._quiet_until:
                self._asking, self._asked_at = threading.Thread(target=self._ask, daemon=True), time.monotonic()
                self._asking.start()
        if self._asking:
            self._asking.join(self._asked_at + (LOOP_WAIT_S if _is_on_loop() else THREAD_WAIT_S) - time.monotonic())

    def _ask(self) -> None:
        known = self.ring.generation
        try:
            self._adopt()
        except Exception as error:
            logger.error("The root key was rotated, and this process lacks the new one. %s", reportable(error).detail)
        if self.ring.generation == known:
            self._quiet_until = time.monotonic() + ASK_INTERVAL_S

    def _adopt(self) -> None:
        present = self._find_present()
        # The earlier keys stay, for values that were read just before the rotation.
        with self._starting:
            self.ring = KeyRing(self.ring.keys | present.keys)


def _is_on_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
