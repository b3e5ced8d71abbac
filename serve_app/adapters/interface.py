"""What each wire protocol's adapter does. The text of its errors completes a sentence that starts with the provider."""

from typing import Annotated, Protocol

from msgspec import Meta

from serve_app.adapters.assembly import Assembly
from serve_app.errors import ProviderBusy, ProviderFailed
from serve_app.gateway.calls import Chat, Target

CONNECT_TIMEOUT_S = 10
Count = Annotated[int, Meta(ge=0, lt=2**40)]
"""Of tokens, as a provider may report them."""
_TRANSIENT = (408, 409, 429)


class Adapter(Protocol):
    async def chat(self, call: Chat, into: Assembly) -> None: ...

    async def models(self, target: Target) -> list[str]: ...

    async def close(self) -> None: ...


def refusal(status: int, message: object) -> ProviderFailed:
    if status in (401, 403):
        # What a provider says here may hold a part of the key, or of the signed request.
        return ProviderFailed(f"answered {status}: it refused the credentials, or they do not allow this model.")
    kind = ProviderBusy if status in _TRANSIENT or status >= 500 else ProviderFailed
    return kind(f"answered {status}: {message}" if message else f"answered {status}.")


def broke_off(message: object) -> ProviderBusy:
    return ProviderBusy(f"failed during its reply: {message}" if message else "failed during its reply.")


def unreachable(timed_out: bool) -> ProviderBusy:
    return ProviderBusy("did not answer in time." if timed_out else "could not be reached, or closed the connection.")


def malformed() -> ProviderFailed:
    return ProviderFailed("sent something that is not its documented format.")
