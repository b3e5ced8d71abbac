"""Keys that are rotated. Each has a generation, which the values that it seals name, so that Postgres can check it.

Generation 0 seals as a plain `Sealer` does. A later one has the format byte 2, and ends with its number in four bytes.
"""

import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from serve_app.crypto.sealing import FORMAT, NONCE_END, Sealer
from serve_app.errors import TryAgain

_NUMBERED = b"\x02"
_NUMBER_BYTES = 4
ROTATING = "An encryption key is being rotated; try again shortly."


def generation_of(sealed: bytes) -> int:
    """The SQL function of this name agrees."""
    return int.from_bytes(sealed[-_NUMBER_BYTES:]) if sealed[:1] == _NUMBERED else 0


class KeyRing(Sealer):
    """Seals under its latest key, and opens under any."""

    __slots__ = ("generation", "keys")

    def __init__(self, keys: dict[int, bytes]) -> None:
        self.keys, self.generation = keys, max(keys)
        super().__init__(keys[self.generation])

    def seal(self, plain: bytes, context: str) -> bytes:
        return self._seal(plain, context, os.urandom(12))

    def open(self, sealed: bytes, context: str) -> bytes:
        """Raises `TryAgain` if the value and the ring were read on different sides of a rotation."""
        generation = generation_of(sealed)
        if generation not in self.keys:
            raise TryAgain(ROTATING)
        cipher = self._cipher if generation == self.generation else AESGCM(self.keys[generation])
        body = sealed[NONCE_END : -_NUMBER_BYTES if generation else None]
        return cipher.decrypt(sealed[1:NONCE_END], body, sealed[:1] + context.encode())

    def reseal(self, sealed: bytes, context: str, *, keep_nonce: bool = False) -> bytes:
        """An older key's value under the latest key, for which its random nonce is as fresh as any other."""
        return self._seal(self.open(sealed, context), context, sealed[1:NONCE_END] if keep_nonce else os.urandom(12))

    def _seal(self, plain: bytes, context: str, nonce: bytes) -> bytes:
        head, tail = (_NUMBERED, self.generation.to_bytes(_NUMBER_BYTES)) if self.generation else (FORMAT, b"")
        return head + nonce + self._cipher.encrypt(nonce, plain, head + context.encode()) + tail
