"""Checks keys as people paste them, and reads the operator's from `auth.json` and the environment."""

import os
import re
from pathlib import Path

import msgspec

from serve_app.errors import InvalidRequest, NoCredentials
from serve_app.gateway.calls import Credentials
from serve_app.providers import Provider, provider_named

NONE = Credentials()
_SECRET = re.compile(r"[!-~]{1,8192}")
_REGION = re.compile(r"[a-z]{2,4}(-[a-z]{1,16}){1,2}-\d{1,2}")


def holder_named(name: str) -> Provider | None:
    """`auth.json` keeps Bedrock's keys under `aws`."""
    return provider_named("bedrock" if name.strip().lower() == "aws" else name)


def checked_credentials(provider: Provider, given: Credentials) -> Credentials:
    """Only the fields that the provider takes. A blank one counts as absent."""
    if provider.id != "bedrock":
        return Credentials(_secret("apiKey", given.api_key))
    key_id, secret = _secret("accessKeyId", given.access_key_id), _secret("secretAccessKey", given.secret_access_key)
    token, region = _secret("sessionToken", given.session_token), (given.region or "").strip().lower() or None
    if bool(key_id) != bool(secret) or (token and not key_id):
        raise InvalidRequest("Give `accessKeyId` and `secretAccessKey` together, or neither.")
    if region and not _REGION.fullmatch(region):
        raise InvalidRequest("`region` must be the name of an AWS region, such as us-east-1.")
    return Credentials(None, key_id, secret, token, region)


def _secret(field: str, given: str | None) -> str | None:
    secret = (given or "").strip()
    if secret and not _SECRET.fullmatch(secret):
        raise InvalidRequest(f"`{field}` has a space or a character that no key has, or is too long.")
    return secret or None


class OperatorKeys:
    def __init__(self, data_dir: Path) -> None:
        self._file = data_dir / "auth.json"
        self._version: object = None
        self._from_file: dict[str, Credentials] = {}

    def of(self, provider: Provider) -> Credentials:
        try:
            if found := self._read().get(provider.id):
                return found
            given = next(filter(None, map(os.environ.get, provider.key_variables)), None)
            return checked_credentials(provider, Credentials(given))
        except (OSError, UnicodeError, msgspec.DecodeError, InvalidRequest) as error:
            fault = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
            raise NoCredentials(f"The operator's auth.json or key variable cannot be used: {fault}.") from None

    def _read(self) -> dict[str, Credentials]:
        """Again whenever it changes, so that a new key needs no restart."""
        try:
            status = self._file.stat()
        except FileNotFoundError:
            return {}
        if (version := (status.st_mtime_ns, status.st_size, status.st_ino)) != self._version:
            entries = msgspec.json.decode(self._file.read_text("utf-8-sig").strip() or "{}", type=dict[str, object])
            found = [
                (provider.id, checked_credentials(provider, msgspec.convert(entry, Credentials)))
                for name, entry in entries.items()
                if entry and (provider := holder_named(name))
            ]
            self._version, self._from_file = version, {name: keys for name, keys in found if keys != NONE}
        return self._from_file
