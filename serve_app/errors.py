"""Every error that Retentive raises on purpose. None of them ever quotes a memory.

RetentiveError
├── InvalidRequest, Unauthorized, Forbidden, NotFound, TooLarge, Overloaded
├── Unavailable
│   └── TryAgain
└── SetupError
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar


class RetentiveError(Exception):
    status: ClassVar[int] = 500

    @property
    def detail(self) -> str:
        return str(self.args[0])


class InvalidRequest(RetentiveError):
    status = 400


class Unauthorized(RetentiveError):
    status = 401


class Forbidden(RetentiveError):
    status = 403


class NotFound(RetentiveError):
    status = 404


class TooLarge(RetentiveError):
    status = 413


class Overloaded(RetentiveError):
    status = 429

    def __init__(self, detail: str, retry_after_s: int = 1) -> None:
        super().__init__(detail, retry_after_s)
        self.retry_after_s = retry_after_s


class Unavailable(RetentiveError):
    """A part of the service is down. A write that ends in this may or may not have happened."""

    status = 503


class TryAgain(Unavailable):
    """Nothing was changed, so the ingress may send the request again by itself."""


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


def needs_extraction_model(field: str) -> InvalidRequest:
    """For an option that would keep some of a conversation from being stored."""
    return InvalidRequest(
        f"`{field}` needs an extraction model (RETENTIVE_EXTRACTION_MODEL), which this release cannot use: "
        "it stores turns verbatim."
    )


def no_such_memory(memory_id: str) -> NotFound:
    return NotFound(f"There is no memory with the `memory_id` {memory_id[:256]}.")
