"""Checks the parts of a request that every API has: texts, metadata, times, categories and filters."""

from typing import Any, TypeVar

import msgspec

from serve_app.errors import InvalidRequest, TooLarge
from serve_app.filters.grammar import Filter
from serve_app.filters.parser import parse_filter
from serve_app.http.bodies import decode_object
from serve_app.kit.times import DAY_US, Period, parse_period
from serve_app.records.changes import Category
from serve_app.settings import Settings

Choice = TypeVar("Choice", bound=str)
CategoryList = list[str | dict[str, str | None]] | dict[str, str | None]

MAX_CATEGORIES = 200
MAX_NAME_CHARS = 256
MAX_DESCRIPTION_CHARS = 2000
# Escapes make JSON at most six times longer than its compact form.
_MAX_ESCAPE_GROWTH = 6


def choose(field: str, value: str | None, choices: tuple[Choice, ...]) -> Choice:
    """The choice that `value` names, in any letter case; the first if it is `None`."""
    for choice in choices:
        if value is None or value.strip().lower() == choice.lower():
            return choice
    raise InvalidRequest(f"`{field}` must be one of {', '.join(choices)}.")


def flag(name: str, text: str | None) -> bool:
    try:
        return text is not None and msgspec.convert(text.strip(), bool, strict=False)
    except msgspec.ValidationError:
        raise InvalidRequest(f"`{name}` must be true or false.") from None


def whole_number(name: str, text: str | None, most: int) -> int:
    """`most` if it is not given."""
    text = str(most) if text is None else text.strip()
    if not (text.isascii() and text.isdigit() and len(text) < 20 and 1 <= int(text) <= most):
        raise InvalidRequest(f"`{name}` must be a whole number from 1 to {most:,}.")
    return int(text)


def checked_text(field: str, text: str, max_chars: int) -> str:
    if len(text) > max_chars:
        raise InvalidRequest(f"`{field}` is longer than {max_chars:,} characters.")
    if not text or text.isspace():
        raise InvalidRequest(f"`{field}` must not be blank.")
    return text


def check_batch(field: str, count: int, chars: int, settings: Settings) -> None:
    if not 1 <= count <= settings.max_batch_memories:
        raise InvalidRequest(f"`{field}` must hold 1 to {settings.max_batch_memories:,} items.")
    if chars > settings.max_batch_chars:
        raise TooLarge(f"The `text` of a batch may total {settings.max_batch_chars:,} characters; split it.")


def metadata_json(raw: msgspec.Raw, settings: Settings) -> str:
    if not raw:
        return "{}"
    limit = settings.max_metadata_bytes
    if len(raw) <= limit * _MAX_ESCAPE_GROWTH:
        compact = msgspec.json.encode(decode_object("metadata", raw, settings.max_nesting))
        if len(compact) <= limit:
            return compact.decode()
    raise InvalidRequest(f"`metadata` is larger than {limit:,} bytes.")


def filter_object(field: str, raw: msgspec.Raw, settings: Settings) -> dict[str, Any]:
    if len(raw) > settings.max_filter_bytes:
        raise TooLarge(f"`{field}` is larger than {settings.max_filter_bytes:,} bytes.")
    return decode_object(field, raw, settings.max_nesting) if raw else {}


def filters_of(raw: msgspec.Raw, settings: Settings) -> list[Filter]:
    """One condition, or none."""
    source = filter_object("filters", raw, settings)
    return [parse_filter(source, settings)] if source else []


def period_of(field: str, value: object) -> Period:
    try:
        return parse_period(value)
    except ValueError as error:
        raise InvalidRequest(f"`{field}` {error}.") from None


def instant_us(field: str, value: object) -> int | None:
    return None if value is None else period_of(field, value)[0]


def expiry_us(value: object) -> int | None:
    """The start of the UTC day that `expiration_date` names."""
    instant = instant_us("expiration_date", value)
    return None if instant is None else instant - instant % DAY_US


def category_names(field: str, names: list[str] | str | None) -> tuple[str, ...]:
    names = [names] if isinstance(names, str) else names or []
    if len(names) > MAX_CATEGORIES:
        raise InvalidRequest(f"`{field}` has more than {MAX_CATEGORIES} categories.")
    return tuple(dict.fromkeys(checked_text(field, name, MAX_NAME_CHARS).strip() for name in names))


def taxonomy_of(given: CategoryList | None) -> tuple[Category, ...]:
    """`custom_categories` holds names, or objects of names and descriptions."""
    described: dict[str, str | None] = {}
    for item in [given] if isinstance(given, dict) else given or []:
        if isinstance(item, dict) and item.keys() == {"name", "description"}:
            item = {item["name"] or "": item["description"]}
        described |= {item: None} if isinstance(item, str) else item
    category_names("custom_categories", list(described))
    if any(len(about or "") > MAX_DESCRIPTION_CHARS for about in described.values()):
        raise InvalidRequest(f"A description in `custom_categories` is over {MAX_DESCRIPTION_CHARS:,} characters.")
    return tuple({name.strip(): about or "" for name, about in described.items()}.items())
