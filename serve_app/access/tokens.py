"""The form of an API key, and of what is stored in its place."""

import secrets

from serve_app.crypto.vault import Vault


def new_token(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(16)}"


def token_digest(vault: Vault, token: str) -> bytes:
    return vault.digest(b"api key", token.encode())
