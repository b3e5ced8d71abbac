"""AES-256-GCM. A sealed value is a format byte, a 12-byte nonce, then ciphertext and tag."""

import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

FORMAT = b"\x01"
NONCE_END = 13


def new_key() -> bytes:
    return os.urandom(32)


class Sealer:
    """Binds each value to a `context` that names it, so that ciphertexts cannot be swapped."""

    __slots__ = ("_cipher",)

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def seal(self, plain: bytes, context: str) -> bytes:
        nonce = os.urandom(12)
        return FORMAT + nonce + self._cipher.encrypt(nonce, plain, FORMAT + context.encode())

    def open(self, sealed: bytes, context: str) -> bytes:
        """Raises `cryptography.exceptions.InvalidTag` for another key or context, or any change."""
        return self._cipher.decrypt(sealed[1:NONCE_END], sealed[NONCE_END:], sealed[:1] + context.encode())
