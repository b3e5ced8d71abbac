"""Every error that Retentive raises on purpose. None that is stored or logged quotes a memory.

RetentiveError
├── InvalidRequest, Unauthorized, NotFound, TooSlow, Conflict, TooLarge, Overloaded
├── Forbidden
│   └── QuotaExceeded
├── Unavailable
│   └── TryAgain
├── UnknownAdapter, NoCredentials
├── ProviderFailed
│   └── ProviderBusy
└── SetupError
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar


class RetentiveError(Exception):
    status: ClassVar[int] = 500
    code: ClassVar[str] = "INTERNAL_ERROR"

    @property
    def detail(self) -> str:
        return str(self.args[0])


class InvalidRequest(RetentiveError):
    status, code = 400, "INVALID_REQUEST"


class Unauthorized(RetentiveError):
    status, code = 401, "UNAUTHORIZED"


class Forbidden(RetentiveError):
    status, code = 403, "FORBIDDEN"


class QuotaExceeded(Forbidden):
    """Nothing was changed. Not a 429, which clients would retry although waiting cannot help."""

    code = "QUOTA_EXCEEDED"


class NotFound(RetentiveError):
    status, code = 404, "NOT_FOUND"


class TooSlow(RetentiveError):
    status, code = 408, "REQUEST_TIMEOUT"


class Conflict(RetentiveError):
    status, code = 409, "CONFLICT"


class TooLarge(RetentiveError):
    status, code = 413, "TOO_LARGE"


class Overloaded(RetentiveError):
    status, code = 429, "RATE_LIMITED"

    def __init__(self, detail: str, retry_after_s: int = 1) -> None:
        super().__init__(detail, retry_after_s)
        self.retry_after_s = retry_after_s


class Unavailable(RetentiveError):
    """A part of the service is down. A write that ends in this may or may not have happened."""

    status, code = 503, "UNAVAILABLE"


class TryAgain(Unavailable):
    """Nothing was changed, so the ingress may send the request again by itself."""


class UnknownAdapter(RetentiveError):
    status, code = 404, "ADAPTER_NOT_FOUND"


class NoCredentials(RetentiveError):
    """An adapter lacks a key, or is otherwise not set up."""

    status, code = 503, "ADAPTER_CONFIG_ERROR"


class ProviderFailed(RetentiveError):
    """It may quote the provider, which may quote the prompt: it goes to the caller, and never into a log."""

    status, code = 502, "ADAPTER_ERROR"


class ProviderBusy(ProviderFailed):
    """The same call may succeed later."""


class SetupError(RetentiveError):
    """Stops a start or a command, with a message for the operator."""


INTERNAL_FAULT = "The server hit an internal fault; its log says where."


@contextmanager
def item_faults(field: str, place: int) -> Iterator[None]:
    """Says which item of a list an error is about."""
    try:
        yield
    except (InvalidRequest, Forbidden, TooLarge) as error:
        raise type(error)(f"In `{field}[{place}]`: {error.detail}") from None


def invalid_field(error: Exception) -> InvalidRequest:
    """From msgspec's validation error, which names the field by its JSON path."""
    return InvalidRequest(f"{str(error).replace(' - at `$.', ' in `')}.")


def needs_extraction_model(field: str) -> InvalidRequest:
    """For an option that would keep some of a conversation from being stored."""
    return InvalidRequest(
        f"`{field}` needs an extraction model: set RETENTIVE_EXTRACTION_MODEL, or the project's `extraction_model`."
    )


def over_quota(quota: int) -> QuotaExceeded:
    return QuotaExceeded(
        f"This would pass the tenant's quota of {quota:,} stored memories; delete some, or have the quota raised."
    )


def no_such_memory(memory_id: str) -> NotFound:
    return NotFound(f"There is no memory with the `memory_id` {memory_id[:256]}.")
