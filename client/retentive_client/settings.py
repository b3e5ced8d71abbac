"""The server's address and the key, as people type them."""

import os
import re

import httpx2

from retentive_client.errors import RetentiveError

URL_VARIABLE = "BLINK_API_URL"
KEY_VARIABLE = "BLINK_API_KEY"
DEFAULT_URL = "http://127.0.0.1:8420"

_PADDING = " \t\r\n\"'\ufeff"


def server_url(given: str | None = None) -> str:
    text = (given or os.environ.get(URL_VARIABLE, "")).strip(_PADDING) or DEFAULT_URL
    # Not quoted: it may be a key in the wrong place.
    invalid = RetentiveError(f"The server's address is not valid; set {URL_VARIABLE} to one like {DEFAULT_URL}.")
    try:
        url = httpx2.URL(re.sub(r"^(?=localhost\b|127\.0\.0\.1\b)", "http://", text))
    except httpx2.InvalidURL:
        raise invalid from None
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or (url.port or 0) > 65535:
        raise invalid
    path = re.sub(r"(/mcp|/v1(/blink)?)?/*$", "", url.path, count=1)
    return f"{url.scheme}://{url.netloc.decode()}{path}"


def api_key(given: str | None = None) -> str:
    text = (given or os.environ.get(KEY_VARIABLE, "")).strip(_PADDING)
    key = re.sub(r"^(authorization:\s*)?(bearer|token)\s+", "", text, flags=re.IGNORECASE)
    if not key:
        raise RetentiveError(f"There is no API key; set {KEY_VARIABLE} to one from `retentive key create`.")
    if not re.fullmatch(r"[\w.+/=~-]+", key, re.ASCII):
        raise RetentiveError(f"The API key holds characters that no key has; set {KEY_VARIABLE} to the key alone.")
    return key
