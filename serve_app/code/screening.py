"""Which paths are refused, and which files are not indexed."""

import re

from serve_app.errors import InvalidRequest
from serve_app.outlining.outline import SourceFile

MAX_PATH_CHARS = 1024

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_SECRET_FILE = re.compile(
    r"(^|/)(\.env(\.(?!(example|sample|template|dist)$)[^/]*)?|[^/]+\.env|\.envrc|[._]netrc|\.npmrc|\.pypirc|\.pgpass"
    r"|\.git-credentials|\.htpasswd|\.aws/credentials|id_(rsa|dsa|ecdsa|ed25519)|[^/]+\.(key|p12|pfx|jks|ppk|tfstate))$",
    re.IGNORECASE,
)
# With key material after the header, which code that handles keys does not have. It may sit in a string literal.
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!-)){0,200}?(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40}")


def forward_slashes(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")


def clean_path(given: str) -> str:
    if len(given) > MAX_PATH_CHARS:
        raise InvalidRequest(f"A path may have at most {MAX_PATH_CHARS:,} characters.")
    path = forward_slashes(given)
    if _ABSOLUTE.match(path):
        raise InvalidRequest("A path must be relative to the repository's root.")
    if "\0" in path or not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise InvalidRequest("A path must have no NUL character, and no part that is empty, `.` or `..`.")
    return path


def reason_to_skip(file: SourceFile, max_bytes: int) -> str | None:
    if len(file.content) > max_bytes or len(file.content.encode()) > max_bytes:
        return f"It is larger than {max_bytes:,} bytes."
    if _SECRET_FILE.search(file.path):
        return "Its name says that it holds secrets."
    if "\0" in file.content:
        return "It is binary."
    if _PRIVATE_KEY.search(file.content):
        return "It holds a private key, which is a secret."
    return None
