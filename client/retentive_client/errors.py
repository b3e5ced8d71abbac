"""Every error that the client raises on purpose. Each is one sentence that says what to do.

RetentiveError
├── ApiError
└── Unreachable
"""


class RetentiveError(Exception):
    def __str__(self) -> str:
        return str(self.args[0])


class ApiError(RetentiveError):
    """The server refused the request."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail, status)
        self.status = status


class Unreachable(RetentiveError):
    """No answer came. A write that ends in this may or may not have happened, and is safe to send again."""
