"""What the ingress asks of an adapter over the link. Keys and prompts never pass through Ray."""

from typing import TypeAlias

from msgspec import Struct

from serve_app.gateway.conversation import Prompt
from serve_app.link.address import LinkAddress
from serve_app.providers import ProviderId


class Credentials(Struct, frozen=True, rename="camel", omit_defaults=True):
    """The field names are those of `auth.json`, and part of the stored format."""

    api_key: str | None = None
    access_key_id: str | None = None
    secret_access_key: str | None = None
    session_token: str | None = None
    region: str | None = None

    def __repr__(self) -> str:
        return "Credentials(…)"

    @property
    def secrets(self) -> list[str]:
        return list(filter(None, (self.api_key, self.access_key_id, self.secret_access_key, self.session_token)))


class Target(Struct, frozen=True, array_like=True):
    """Where a call goes, and as whom. Bedrock with no keys uses the AWS SDK's chain, which is the operator's."""

    provider: ProviderId
    base_url: str | None
    credentials: Credentials
    cache_salt: str | None = None

    @property
    def is_in_cluster(self) -> bool:
        return self.provider == "vllm" and self.base_url is None


class _Call(Struct, frozen=True, tag=True, array_like=True):
    pass


class Claim(_Call, frozen=True):
    """The first call on a connection. It keeps its seat until it closes."""

    token: str


class Chat(_Call, frozen=True):
    """Answered with a reply."""

    target: Target
    prompt: Prompt
    stream: bool


class ListModels(_Call, frozen=True):
    """Answered with their names. It runs no inference, so it also proves a key."""

    target: Target


class FindAwsCredentials(_Call, frozen=True):
    """Answered with whether the AWS SDK's chain has any."""


AdapterCall: TypeAlias = Claim | Chat | ListModels | FindAwsCredentials
Invitation = tuple[LinkAddress, str]
"""Where an adapter replica listens, and the token with which to claim a seat there."""
