"""Keeps secrets, binaries and generated files from being sent."""

import fnmatch
import re
from pathlib import Path, PurePosixPath

MAX_FILE_BYTES = 2 * 2**20
MAX_MEAN_LINE_BYTES = 1_000
HEAD_BYTES = 1_024


def _any_of(globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs.split())), re.IGNORECASE)


SOURCE_NAME = _any_of("*.py *.pyi *.ts *.tsx *.mts *.cts *.js *.jsx *.mjs *.cjs *.rs *.go")
_SECRET_FOLDERS = frozenset({".ssh", ".aws", ".gnupg", ".kube", ".env", ".envs", ".secrets"})
_SECRET_NAME = _any_of(
    """.env .env[._-]* *.env .envrc .dev.vars *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx id_rsa id_dsa
    id_ecdsa id_ed25519 .netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .dockercfg kubeconfig
    credentials credentials.json credentials.toml credentials.y*ml client_secret*.json .secrets *secrets.json
    *secrets.toml *secrets.y*ml secret.y*ml *.tfvars *.tfvars.json *.tfstate *.tfstate.* .mcp.json mcp.json
    mcp_config.json settings.local.json"""
)
_GENERATED_NAME = _any_of(
    """*.lock *.lockb package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum *.min.js *.min.mjs *.min.css
    *.bundle.js *.js.map *.css.map *.ts.map *_pb2.py *_pb2.pyi *_pb2_grpc.py *.pb.go *.generated.* *.snap *.svg *.log"""
)
# The server would refuse the whole call, or JSON could not carry it.
_UNSENDABLE_PATH = re.compile(r"[\\\ud800-\udfff]|^[A-Za-z]:/|^.{1025}", re.DOTALL)
# With the start of its body, so that code which only mentions the header is still indexed.
_SECRET_CONTENTS = [
    re.compile(rb"PRIVATE KEY(?: BLOCK)?-----[\s\S]{0,200}?[A-Za-z0-9+/]{40}"),
    re.compile(rb"(?:rtv|mblk)_[0-9a-f]{32}"),
]
_GENERATED_MARK = re.compile(
    rb"^\s*(?:#|//|/\*|\*|--|<!--).*(?:@generated\b|generated\b.*\bdo not (?:edit|modify))",
    re.IGNORECASE | re.MULTILINE,
)


class LeftOut(Exception):
    """Its one argument is the reason."""


def indexable_text(folder: Path, path: str) -> str:
    *folders, name = PurePosixPath(path).parts
    if _SECRET_NAME.match(name) or not _SECRET_FOLDERS.isdisjoint([folder.name, *folders]):
        raise LeftOut("secret")
    if _GENERATED_NAME.match(name):
        raise LeftOut("generated")
    if _UNSENDABLE_PATH.search(path):
        raise LeftOut("unusual name")
    try:
        with (folder / path).open("rb") as file:
            head = file.read(HEAD_BYTES)
            content = head if b"\0" in head else head + file.read(MAX_FILE_BYTES)
    except OSError:
        raise LeftOut("unreadable") from None
    if b"\0" in content or head.startswith(b"%PDF"):
        raise LeftOut("binary")
    if len(content) > MAX_FILE_BYTES:
        raise LeftOut("too large")
    if any(secret.search(content) for secret in _SECRET_CONTENTS):
        raise LeftOut("secret")
    is_minified = len(content) > MAX_MEAN_LINE_BYTES * (content.count(b"\n") + 2)
    if is_minified or (b"generated" in head.lower() and _GENERATED_MARK.search(head)):
        raise LeftOut("generated")
    return content.decode("utf-8-sig", "replace")
