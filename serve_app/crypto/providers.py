"""Where the root key is kept: the interface, and the providers that need no network."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from pydantic import SecretStr

from serve_app.errors import SetupError
from serve_app.kit.files import sync_folder, write_private


@dataclass(frozen=True)
class RootSecret:
    material: bytes = field(repr=False)
    guarded: bytes | None = None
    """A form that only its provider can open, for the database to keep."""
    guard: str | None = None
    """Names what opens `guarded`."""
    is_staged: bool = False
    """It is still where the next key waits, so a rotation to it is unfinished."""


class KeyProvider(Protocol):
    def secrets(self, guarded: bytes | None) -> list[RootSecret]:
        """Those that may open a store which keeps `guarded`."""

    def stage(self) -> RootSecret:
        """The key to rotate to. It is durable on return, or else once its `guarded` form is committed."""

    def promote(self) -> str:
        """The staged key now opens the store. Returns what the operator must know or do."""


class KeyFile:
    """A file that Retentive makes and replaces. It never deletes a key."""

    def __init__(self, path: Path) -> None:
        self.path, self.next_path = path, _next_to(path)

    def secrets(self, guarded: bytes | None) -> list[RootSecret]:
        return _read_pair(self.path)

    def make(self) -> None:
        _write_random(self.path)

    def stage(self) -> RootSecret:
        if not self.next_path.exists():
            _write_random(self.next_path)
        return RootSecret(self.next_path.read_bytes().strip(), is_staged=True)

    def promote(self) -> str:
        notice = f"The new root key is in {self.path}. Back it up."
        with suppress(FileNotFoundError):
            retired = self.path.rename(f"{self.path}.retired-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
            notice += f" The old one, which earlier backups need, is in {retired}: move it off this machine."
        self.next_path.rename(self.path)
        sync_folder(self.path.parent)
        return notice


class MountedFile:
    """A file that the operator supplies. Nothing is written beside it, since that may vanish with a container."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def secrets(self, guarded: bytes | None) -> list[RootSecret]:
        return _read_pair(self._path)

    def stage(self) -> RootSecret:
        return _staged(self, f"Put the new root key in {_next_to(self._path)}, here and on every node.")

    def promote(self) -> str:
        return _handover(str(_next_to(self._path)), str(self._path))


class Variables:
    def __init__(self, present: SecretStr | None, following: SecretStr | None) -> None:
        self._secrets = [
            RootSecret(value.get_secret_value().encode().strip(), is_staged=is_staged)
            for value, is_staged in ((following, True), (present, False))
            if value is not None
        ]

    def secrets(self, guarded: bytes | None) -> list[RootSecret]:
        return self._secrets

    def stage(self) -> RootSecret:
        return _staged(self, "Set RETENTIVE_NEXT_ROOT_KEY to the new root key, here and on every node.")

    def promote(self) -> str:
        return _handover("RETENTIVE_NEXT_ROOT_KEY", "RETENTIVE_ROOT_KEY")


def _next_to(path: Path) -> Path:
    return path.with_name(f"{path.name}.next")


def _read_pair(path: Path) -> list[RootSecret]:
    found = []
    # In this order, a key that is promoted meanwhile is seen under one name or the other.
    for each in (_next_to(path), path):
        with suppress(FileNotFoundError):
            found.append(RootSecret(each.read_bytes().strip(), is_staged=each != path))
    return found


def _write_random(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(path, secrets.token_hex(32) + "\n")


def _staged(provider: KeyProvider, advice: str) -> RootSecret:
    for secret in provider.secrets(None):
        if secret.is_staged:
            return secret
    raise SetupError(f"{advice} `openssl rand -hex 32` prints one.")


def _handover(source: str, destination: str) -> str:
    return (
        f"The key in {source} now opens the store. Move it to {destination} on every node. "
        "Keep the old one for as long as the backups that were made under it."
    )
