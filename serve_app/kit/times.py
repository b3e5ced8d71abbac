"""Times are whole microseconds since the Unix epoch everywhere but on the wire."""

import re
import time
from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_US = 86_400_000_000
EARLIEST_US = (datetime.min.replace(tzinfo=UTC) - EPOCH) // MICROSECOND
LATEST_US = (datetime.max.replace(tzinfo=UTC) - EPOCH) // MICROSECOND

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")

Period = tuple[int, int]
"""The first and last microsecond: the same one for an instant, a whole UTC day for a bare date."""


def now_us() -> int:
    return time.time_ns() // 1000


def as_datetime(time_us: int) -> datetime:
    return EPOCH + time_us * MICROSECOND


def iso_period(text: str) -> Period | None:
    """Read an ISO 8601 date or time, which is in UTC unless it has an offset."""
    if not _ISO_DATE.match(text):
        return None
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    start = (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // MICROSECOND
    return start, start + DAY_US - 1 if _ISO_DATE.fullmatch(text) else start


def parse_period(value: object) -> Period:
    """Read Unix seconds or ISO 8601. The `ValueError` completes a sentence that starts with a field."""
    period = None
    if isinstance(value, str):
        value = value.strip()
        if value.isdigit() and len(value) in (4, 8):
            raise ValueError("could be a date or Unix seconds; write a date as 2026-10-24")
        if _NUMBER.fullmatch(value):
            value = float(value)
        else:
            period = iso_period(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        instant = round(min(max(value * 1_000_000, EARLIEST_US - DAY_US), LATEST_US + DAY_US))
        period = instant, instant
    if period is None:
        raise ValueError("must be Unix seconds or an ISO 8601 time such as 2026-10-24T19:35:10Z")
    if not EARLIEST_US <= period[0] <= LATEST_US:
        raise ValueError("lies outside the years 1 to 9999; Unix times are in seconds, not milliseconds")
    return period
