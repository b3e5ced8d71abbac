"""Dates as people and spreadsheets spell them."""

import re
import warnings
from datetime import datetime
from enum import StrEnum

from dateutil import parser

from serve_app.errors import InvalidRequest
from serve_app.kit.times import iso_period

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-./]\d\d?[-./]")
_SPREADSHEET_DAYS = range(1000, 100_000)


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


def iso_time(field: str, value: object, order: DateOrder | None) -> str:
    """ISO 8601 or Unix seconds, which the server reads."""
    text = str(value).strip()
    if _NUMBER.fullmatch(text) and not (len(text) == 8 and text.isdigit() and isinstance(value, str)):
        if _SPREADSHEET_DAYS.start <= float(text) < _SPREADSHEET_DAYS.stop:
            raise InvalidRequest(
                f"`{field}` is {text}, which may be a year or a spreadsheet's day number; write a date."
            )
        return text
    if iso_period(text):
        return text
    day_first = [False] if _YEAR_FIRST.match(text) else [order == DateOrder.DMY] if order else [True, False]
    # Read against two defaults, so that a missing day, month or year shows.
    complete = {_read(field, text, day_first[0], datetime(year, year - 2000, year - 2000)) for year in (2001, 2003)}
    if len(complete) > 1:
        raise InvalidRequest(f"`{field}` is {text[:40]!r}, which lacks its day, month or year.")
    if complete != {_read(field, text, day_first[-1], datetime(2001, 1, 1))}:
        raise InvalidRequest(f"`{field}` is {text[:40]!r}, which reads two ways; give --date-order dmy or mdy.")
    # Where the order that it is given cannot be right, dateutil takes the other without a word.
    moment, numbers = complete.pop(), _DAY_AND_MONTH.match(text)
    if order and numbers and int(numbers[1]) != (moment.day if order == DateOrder.DMY else moment.month):
        raise InvalidRequest(f"`{field}` is {text[:40]!r}, which does not fit --date-order {order}.")
    return moment.isoformat()


def _read(field: str, text: str, day_first: bool, default: datetime) -> datetime:
    try:
        with warnings.catch_warnings(action="error"):
            # In "GMT+2", dateutil would take the sign the POSIX way round.
            return parser.parse(re.sub(r"(GMT|UTC)(?=[+-])", "", text), default=default, dayfirst=day_first)
    except (ValueError, OverflowError, Warning):
        raise InvalidRequest(f"`{field}` is {text[:40]!r}, which is not a date such as 2026-10-24T19:35:10Z.") from None
