"""What a check found. Its words quote no secret and no content."""

from typing import Literal, NamedTuple

Verdict = Literal["ok", "warn", "FAIL"]


class Finding(NamedTuple):
    verdict: Verdict
    check: str
    text: str


def ok(check: str, text: str) -> Finding:
    return Finding("ok", check, text)


def warning(check: str, text: str) -> Finding:
    return Finding("warn", check, text)


def failure(check: str, text: str) -> Finding:
    return Finding("FAIL", check, text)
