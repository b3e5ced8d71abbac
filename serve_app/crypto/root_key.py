"""Finds or makes the root key."""

import secrets
from pathlib import Path

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from serve_app.crypto.sealing import Sealer
from serve_app.errors import SetupError
from serve_app.kit.files import write_private
from serve_app.settings import Settings

MIN_CHARS = 32


def root_key_path(settings: Settings) -> Path:
    return settings.data_dir / "root.key"


def has_root_key(settings: Settings) -> bool:
    return settings.root_key is not None or (settings.standalone and root_key_path(settings).exists())


def make_root_key(settings: Settings) -> None:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_private(root_key_path(settings), secrets.token_hex(32) + "\n")


def root_sealer(settings: Settings) -> Sealer:
    if not has_root_key(settings):
        restore = f"Restore {root_key_path(settings)} from your backup, or set" if settings.standalone else "Set"
        raise SetupError(f"The root key is missing. {restore} RETENTIVE_ROOT_KEY.")
    if settings.root_key:
        material = settings.root_key.get_secret_value().encode().strip()
    else:
        material = root_key_path(settings).read_bytes().strip()
    if len(material) < MIN_CHARS:
        raise SetupError(
            f"The root key is too short: it has at least {MIN_CHARS} random characters, "
            "such as `openssl rand -hex 32` prints."
        )
    return Sealer(HKDF(SHA256(), length=32, salt=None, info=b"retentive root key").derive(material))
