"""What the command keeps for each server: its key, and the last list of its tools."""

import hashlib
import os
import tempfile
from pathlib import Path

from retentive_client.client import Client
from retentive_client.settings import KEY_VARIABLE, api_key, server_url


def state_file(url: str, suffix: str) -> Path:
    # Not moved by XDG_STATE_HOME, which editors do not pass on to their MCP servers.
    return Path.home() / ".local/state/retentive-mcp" / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.{suffix}"


def save_state(url: str, suffix: str, text: str) -> Path:
    path = state_file(url, suffix)
    # Some people keep their home folder in git.
    replace_file(path.with_name(".gitignore"), "*\n")
    replace_file(path, text)
    return path


def key_for(url: str) -> str:
    """A saved key goes only to the address that it was saved for, whatever a repository's configuration names."""
    saved = state_file(url, "key")
    return api_key(saved.read_text() if saved.exists() and not os.environ.get(KEY_VARIABLE, "").strip() else None)


def saved_client(given_url: str | None, **timeouts: float) -> Client:
    url = server_url(given_url)
    return Client(url, key_for(url), **timeouts)


def replace_file(path: Path, text: str) -> None:
    """Whole or not at all, and through a link. A new file is private; an old one keeps its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts) / path.name
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.chmod(path.stat().st_mode if path.exists() else 0o600)
        draft.replace(path)
