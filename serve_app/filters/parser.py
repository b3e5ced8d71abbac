"""Parses a request's `filters`, once, at the ingress."""

from typing import Any, cast, get_args

from serve_app.errors import InvalidRequest
from serve_app.filters.grammar import (
    METADATA,
    AllOf,
    AnyOf,
    Compares,
    Comparison,
    Contains,
    During,
    Equals,
    Filter,
    HasMember,
    Not,
    Present,
)
from serve_app.kit.times import EARLIEST_US, LATEST_US, Period, iso_period, parse_period
from serve_app.records.memory import ENTITY_FIELDS
from serve_app.records.scope_ids import clean_scope_id
from serve_app.settings import Settings

MAX_FULL_LISTS = 10
"""Each value is parsed here and again in a shard, and no other request runs meanwhile."""
_TIMES = ("created_at", "updated_at", "expiration_date")
_RECORD_FIELDS = {
    **{name: name for name in (*ENTITY_FIELDS, *_TIMES, "kind", "text", "categories", "memory_ids")},
    **{name.replace("_id", "Id"): name for name in ENTITY_FIELDS},
    "session_id": "run_id",
    "timestamp": "created_at",
    "keywords": "text",
    "keywords_search": "text",
}
_LOGICAL = ("AND", "OR", "NOT")
_COMPARISONS = get_args(Comparison)
_OPERATORS = ("eq", "ne", "in", "nin", *_COMPARISONS, "contains", "icontains")


def parse_filter(source: object, settings: Settings) -> Filter:
    """`source` is decoded JSON whose nesting has been checked."""
    return _Parser(settings).filter(source)


class _Parser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._conditions = self._values = 0

    def filter(self, source: object) -> Filter:
        if not isinstance(source, dict):
            raise InvalidRequest("`filters`, and each item under AND, OR or NOT, must be an object.")
        if not source:
            self._count_condition()
        return _all([self._entry(key, value) for key, value in source.items()])

    def _entry(self, key: str, value: object) -> Filter:
        holds_filters = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
        if key in _LOGICAL or (holds_filters and key.upper() in _LOGICAL):
            if not value:
                self._count_condition()
            parts = [self.filter(part) for part in (value if isinstance(value, list) else [value])]
            return {"AND": _all(parts), "OR": AnyOf(parts), "NOT": Not(AnyOf(parts))}[key.upper()]
        if key == "metadata" and isinstance(value, dict):
            if not value:
                self._count_condition()
            return _all([self._tests(METADATA + name, test) for name, test in value.items()])
        if key.startswith("keywords") and key in _RECORD_FIELDS and isinstance(value, str) and value != "*":
            value = {"icontains": value}
        return self._tests(_RECORD_FIELDS.get(key, METADATA + key), value)

    def _tests(self, field: str, value: object) -> Filter:
        if value == "*":
            self._count_condition()
            return Present(field)
        if not isinstance(value, dict):
            any_of = isinstance(value, list) and not field.startswith(METADATA)
            value = {"in" if any_of else "eq": value}
        if not value:
            raise _invalid(field, "has no operator")
        return _all([self._test(field, operator.lower(), operand) for operator, operand in value.items()])

    def _test(self, field: str, operator: str, operand: Any) -> Filter:
        self._count_condition()
        if operator not in _OPERATORS:
            raise _invalid(field, f"has the unknown operator `{operator[:40]}`; use one of {', '.join(_OPERATORS)}")
        if operator in _COMPARISONS:
            return _comparison(field, cast(Comparison, operator), operand)
        if operator.endswith("contains"):
            return _containment(field, operand, ignore_case=operator == "icontains")
        if operator in ("eq", "ne"):
            test = _equality(field, [operand], members=False)
        elif not isinstance(operand, list):
            raise _invalid(field, f"needs a list after `{operator}`")
        elif len(operand) > self._settings.max_filter_values:
            raise _invalid(field, f"has more than {self._settings.max_filter_values:,} values after `{operator}`")
        else:
            self._count_values(len(operand))
            test = _equality(field, operand, members=True)
        return Not(test) if operator in ("ne", "nin") else test

    def _count_values(self, count: int) -> None:
        self._values += count
        if self._values > (most := MAX_FULL_LISTS * self._settings.max_filter_values):
            raise InvalidRequest(f"`filters` has more than {most:,} values in all its lists.")

    def _count_condition(self) -> None:
        self._conditions += 1
        if self._conditions > self._settings.max_filter_conditions:
            raise InvalidRequest(f"`filters` has more than {self._settings.max_filter_conditions:,} conditions.")


def _all(parts: list[Filter]) -> Filter:
    return parts[0] if len(parts) == 1 else AllOf(parts)


def _equality(field: str, values: list[Any], members: bool) -> Filter:
    if field in _TIMES:
        return During(field, [_period(field, value) for value in values])
    if field in ENTITY_FIELDS:
        if values == [None]:
            return Not(Present(field))
        if "*" in values:
            return Present(field)
        return Equals(field, [clean_scope_id(f"filters.{field}", value) for value in values])
    if not field.startswith(METADATA) and not all(isinstance(value, str) for value in values):
        raise _invalid(field, "takes strings")
    if field == "kind":
        values = [value.strip().lower() for value in values]
    equals = Equals(field, values)
    return AnyOf([equals, HasMember(field, values)]) if members and field.startswith(METADATA) else equals


def _containment(field: str, operand: Any, ignore_case: bool) -> Filter:
    if field in (*_TIMES, "memory_ids"):
        raise _invalid(field, "does not take `contains`")
    if isinstance(operand, str):
        return Contains(field, operand, ignore_case or field == "categories")
    if not field.startswith(METADATA):
        raise _invalid(field, "needs a string after `contains`")
    return HasMember(field, [operand])


def _comparison(field: str, comparison: Comparison, bound: Any) -> Filter:
    if field in _TIMES:
        period: Period | None = _period(field, bound)
    elif not field.startswith(METADATA):
        raise _invalid(field, f"does not take `{comparison}`")
    elif isinstance(bound, bool) or not isinstance(bound, int | float | str):
        raise _invalid(field, f"needs a number, string or time after `{comparison}`")
    else:
        period = iso_period(bound) if isinstance(bound, str) else None
    if period is None:
        return Compares(field, comparison, bound)
    first, last = period
    ranges = {
        "gt": (last + 1, LATEST_US),
        "gte": (first, LATEST_US),
        "lt": (EARLIEST_US, first - 1),
        "lte": (EARLIEST_US, last),
    }
    return During(field, [ranges[comparison]])


def _period(field: str, value: object) -> Period:
    try:
        return parse_period(value)
    except ValueError as error:
        raise _invalid(field, str(error)) from None


def _invalid(field: str, fault: str) -> InvalidRequest:
    return InvalidRequest(f"The filter on `{field.removeprefix(METADATA)[:80]}` {fault}.")
