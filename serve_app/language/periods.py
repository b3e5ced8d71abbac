"""Finds the days that an English text refers to: "3 May 2023", "in June", "last week", "two years ago"."""

import calendar
import re
from datetime import date
from typing import NamedTuple

from serve_app.kit.times import WEEKDAYS

MONTHS = ["january", "february", "march", "april", "may", "june", "july"]
MONTHS += ["august", "september", "october", "november", "december"]
# In the northern hemisphere, by their first month.
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = {"a": 1, "an": 1, "couple": 2, "few": 3, "several": 4}
_COUNTS |= {
    word: n for n, word in enumerate(["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 1)
}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_DAYS_AWAY = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "this morning": 0, "tomorrow": 1}
_STEPS = {"last": -1, "past": -1, "this": 0, "next": 1}

_MONTH = "(?:{}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)".format("|".join(MONTHS))
_DAY, _YEAR = r"(\d\d?)(?:st|nd|rd|th)?\b", r"((?:19|20)\d\d)\b"
_UNITS = "|".join(["weekend", "week", "month", "year", *WEEKDAYS, *MONTHS, *_SEASONS])
_TIME_WORDS = frozenset({"ago", "last", "next", "this", "past", *_DAYS_AWAY, *MONTHS, *(name[:3] for name in MONTHS)})
_FORMS = {
    "iso": re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b"),
    "day first": re.compile(rf"\b{_DAY} (?:of )?({_MONTH})\b(?:,? ?{_YEAR})?"),
    "month first": re.compile(rf"\b({_MONTH})\.? {_DAY}(?:,? ?{_YEAR})?"),
    "month of year": re.compile(rf"\b({_MONTH}|{'|'.join(_SEASONS)}),? (?:of )?{_YEAR}"),
    "near": re.compile(rf"\b({'|'.join(_DAYS_AWAY)})\b"),
    "step": re.compile(rf"\b(last|past|this|next) ({_UNITS})\b"),
    "ago": re.compile(rf"\b(\d\d?|{'|'.join(_COUNTS)}) (?:of )?(day|week|month|year)s? ago\b"),
    "month": re.compile(rf"\b(?:in|of|during|since|early|late|mid)[ -]({'|'.join(MONTHS)})\b"),
    "year": re.compile(rf"\b(?:in|of|during|since|from|around) {_YEAR}"),
}

DatePhrase = tuple[str, tuple[str, ...]]
"""A form and its parts. Which days it means may depend on when it was said."""


class Days(NamedTuple):
    """By their ordinals."""

    first: int
    last: int
    any_year: bool = False


def days_in(lowered: str, words: set[str], today: date) -> Days | None:
    phrase = date_phrase_in(lowered, words)
    return days_of(phrase, today) if phrase else None


def date_phrase_in(lowered: str, words: set[str]) -> DatePhrase | None:
    """`words` are those of the text, by which most texts are passed over quickly."""
    if words.isdisjoint(_TIME_WORDS) and "20" not in lowered and "19" not in lowered:
        return None
    for form, pattern in _FORMS.items():
        if found := pattern.search(lowered):
            return form, found.groups("")
    return None


def days_of(phrase: DatePhrase, today: date) -> Days | None:
    try:
        return _read(*phrase, today)
    except (ValueError, OverflowError):
        return None


def _read(form: str, parts: tuple[str, ...], today: date) -> Days:
    now = today.toordinal()
    match form, parts:
        case "iso", (year, month, day):
            return _day(date(int(year), int(month), int(day)).toordinal())
        case ("day first", (day, month, year)) | ("month first", (month, day, year)):
            return _day(date(int(year or today.year), _number(month), int(day)).toordinal())._replace(any_year=not year)
        case "month of year", (name, year):
            return _named(name, int(year))
        case "near", (words,):
            return _day(now + _DAYS_AWAY[words])
        case "step", (step, unit):
            return _stepped(_STEPS[step], unit, today)
        case "ago", (count, unit):
            middle, slack = now - (_COUNTS.get(count) or int(count)) * _UNIT_DAYS[unit], _UNIT_DAYS[unit] // 2
            return Days(middle - slack, middle + slack)
        case "month", (name,):
            return _named(name, today.year)._replace(any_year=True)
    return _months(int(parts[0]), 1, 12)


def _stepped(step: int, unit: str, today: date) -> Days:
    now = today.toordinal()
    monday = now - today.weekday()
    if unit in ("week", "weekend"):
        return Days(monday + 7 * step + (5 if unit == "weekend" else 0), monday + 7 * step + 6)
    if unit == "month":
        return _months(today.year, today.month + step, 1)
    if unit == "year":
        return _months(today.year + step, 1, 12)
    if unit in WEEKDAYS:
        options = [_day(monday + 7 * weeks + WEEKDAYS.index(unit)) for weeks in (-1, 0, 1)]
    else:
        options = [_named(unit, today.year + years) for years in (-2, -1, 0, 1)]
    if step < 0:
        return max(days for days in options if days.last < now)
    return min(days for days in options if days.first > now) if step else options[-2]


def _named(name: str, year: int) -> Days:
    return _months(year, _SEASONS[name], 3) if name in _SEASONS else _months(year, _number(name), 1)


def _number(month: str) -> int:
    return next(number for number, name in enumerate(MONTHS, 1) if name.startswith(month))


def _months(year: int, month: int, count: int) -> Days:
    """`month` may run outside the year."""
    (first_year, first), (last_year, last) = (divmod(12 * year + month - 1 + more, 12) for more in (0, count - 1))
    end = date(last_year, last + 1, calendar.monthrange(last_year, last + 1)[1])
    return Days(date(first_year, first + 1, 1).toordinal(), end.toordinal())


def _day(ordinal: int) -> Days:
    return Days(ordinal, ordinal)
