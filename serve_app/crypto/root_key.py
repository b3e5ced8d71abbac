"""Finds, among the providers that the settings name, the root key that opens a store."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from serve_app.crypto import contexts
from serve_app.crypto.key_ring import KeyRing, generation_of
from serve_app.crypto.kms import AwsKms
from serve_app.crypto.providers import KeyFile, KeyProvider, MountedFile, RootSecret, Variables
from serve_app.errors import SetupError
from serve_app.settings import Settings

MIN_CHARS = 32
GUARDED_ROOT_KEY = "guarded_root_key"
"""The one row of `secrets` that a KMS has sealed, and the root key has not."""

SealedSecrets = dict[str, bytes]


class FoundKey(NamedTuple):
    provider_name: str
    secret: RootSecret
    ring: KeyRing


def root_key_path(settings: Settings) -> Path:
    return settings.root_key_file or settings.data_dir / "root.key"


def providers_of(settings: Settings) -> dict[str, KeyProvider]:
    """By name. A new store takes its key from the first."""
    providers: dict[str, KeyProvider] = {}
    if settings.kms_key_id:
        providers["kms"] = AwsKms(settings.kms_key_id)
    if settings.root_key or settings.next_root_key:
        providers["variable"] = Variables(settings.root_key, settings.next_root_key)
    if settings.root_key_file:
        providers["file"] = MountedFile(settings.root_key_file)
    elif settings.standalone:
        providers["file"] = KeyFile(root_key_path(settings))
    return providers


def first_root_key(settings: Settings, may_make_file: bool) -> tuple[RootSecret, bool]:
    """For a new store. Also says whether a file was made."""
    provider = next(iter(providers_of(settings).values()), None)
    if isinstance(provider, AwsKms):
        return provider.stage(), False
    made = False
    if isinstance(provider, KeyFile) and (made := may_make_file and not provider.path.exists()):
        provider.make()
    for secret in provider.secrets(None) if provider else ():
        if not secret.is_staged:
            return secret, made
    raise _missing(settings)


def find_root_key(settings: Settings, sealed: SealedSecrets) -> FoundKey:
    proof, guarded, tried = sealed["id_key"], sealed.get(GUARDED_ROOT_KEY), []
    if guarded and not settings.kms_key_id:
        raise SetupError("The root key is missing: AWS KMS guards this store's. Set RETENTIVE_KMS_KEY_ID.")
    for name, provider in providers_of(settings).items():
        for secret in sorted(provider.secrets(guarded), key=lambda each: each.is_staged):
            tried.append(secret)
            ring = KeyRing({generation_of(proof): _derived(secret)})
            with suppress(InvalidTag):
                ring.open(proof, contexts.secret("id_key"))
                return FoundKey(name, secret, ring)
    if not tried:
        raise _missing(settings)
    for secret in tried:
        _check_length(secret)
    raise SetupError(
        "The root key is wrong: it does not open this store. Use the key that the store was made with, or last "
        f"rotated to, from RETENTIVE_ROOT_KEY or {root_key_path(settings)}. Quotes around it, or a byte-order mark "
        "that an editor has added, make it another key."
    )


def key_of(secret: RootSecret) -> bytes:
    """To seal under."""
    _check_length(secret)
    return _derived(secret)


def _derived(secret: RootSecret) -> bytes:
    return HKDF(SHA256(), length=32, salt=None, info=b"retentive root key").derive(secret.material)


def _check_length(secret: RootSecret) -> None:
    if len(secret.material) < MIN_CHARS:
        raise SetupError(
            f"The {'next ' if secret.is_staged else ''}root key is too short: it has at least {MIN_CHARS} random "
            "characters, such as `openssl rand -hex 32` prints."
        )


def _missing(settings: Settings) -> SetupError:
    has_file = "file" in providers_of(settings)
    restore = f"Restore {root_key_path(settings)} from your backup, or set" if has_file else "Set"
    return SetupError(
        f"The root key is missing. {restore} RETENTIVE_ROOT_KEY, RETENTIVE_ROOT_KEY_FILE or RETENTIVE_KMS_KEY_ID."
    )
