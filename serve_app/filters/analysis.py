"""What a filter says about users and tags, which decides the banks that it has to be put to."""

from collections.abc import Iterator

from serve_app.filters.grammar import (
    ALWAYS,
    FLAGGED,
    INFERRED,
    NEVER,
    AllOf,
    AnyOf,
    Compares,
    Contains,
    During,
    Equals,
    Filter,
    HasMember,
    Not,
    Present,
)
from serve_app.records.memory import ENTITY_FIELDS, RATED, TAG_FIELDS

Test = Present | Equals | HasMember | Contains | Compares | During
EVERY_ENTITY = [Present(field) for field in ENTITY_FIELDS]
_NOT_A_USERS_FACT = Not(AllOf([Present(INFERRED), Present("user_id")]))


def tests_in(condition: Filter, wanted: bool = True) -> Iterator[tuple[Test, bool]]:
    """Each test, and whether the filter wants it to pass or to fail."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            for part in parts:
                yield from tests_in(part, wanted)
        case Not(part):
            yield from tests_in(part, not wanted)
        case _:
            yield condition, wanted


def simplified(condition: Filter, user_id: str | None = None) -> Filter:
    """The same filter, shorter. Given a `user_id`, it holds for that user's banks alone."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            kind = type(condition)
            decisive = NEVER if kind is AllOf else ALWAYS
            simple = [simplified(part, user_id) for part in parts]
            flat = [inner for part in simple for inner in (part.parts if isinstance(part, kind) else [part])]
            # Every memory has some entity's id.
            if decisive in flat or (kind is AnyOf and all(test in flat for test in EVERY_ENTITY)):
                return decisive
            return flat[0] if len(flat) == 1 else kind(flat)
        case Not(part):
            inner = simplified(part, user_id)
            return NEVER if inner == ALWAYS else ALWAYS if inner == NEVER else Not(inner)
        case Present("user_id") if user_id is not None:
            return ALWAYS if user_id else NEVER
        case Equals("user_id", values) if user_id is not None:
            return ALWAYS if user_id in values else NEVER
    return condition


def has_empty_part(condition: Filter) -> bool:
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return not parts or any(map(has_empty_part, parts))
        case Not(part):
            return has_empty_part(part)
    return False


def required_tags(condition: Filter) -> list[tuple[str, str]] | None:
    """Agents, apps and runs, one of which each match has; `None` if there is no such list."""
    match condition:
        case Equals(field, values) if field in TAG_FIELDS:
            return [(field, value) for value in values]
        case Present(field) if field == FLAGGED:
            return [RATED]
        case AllOf(parts):
            return min([tags for tags in map(required_tags, parts) if tags is not None], key=len, default=None)
        case AnyOf(parts):
            options = list(map(required_tags, parts))
            return None if None in options else [tag for tags in options for tag in tags or ()]
    return None


def without_users_facts(condition: Filter, wanted: bool = True) -> Filter:
    """Asking for an agent no longer matches what was inferred from a user's words to it."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return type(condition)([without_users_facts(part, wanted) for part in parts])
        case Not(part):
            return Not(without_users_facts(part, not wanted))
    return AllOf([condition, _NOT_A_USERS_FACT]) if wanted and condition.field == "agent_id" else condition
