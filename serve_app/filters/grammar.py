"""A parsed filter. A field is a record's own by its name, or a metadata key behind `METADATA`."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

from serve_app.kit.times import Period

METADATA = "metadata."
Comparison = Literal["gt", "gte", "lt", "lte"]


class _Node(Struct, frozen=True, tag=True, array_like=True):
    pass


class AllOf(_Node, frozen=True):
    parts: "list[Filter]"


class AnyOf(_Node, frozen=True):
    parts: "list[Filter]"


class Not(_Node, frozen=True):
    part: "Filter"


class Present(_Node, frozen=True):
    """The field is there, and is not null."""

    field: str


class Equals(_Node, frozen=True):
    """The field's whole value is one of `values`."""

    field: str
    values: list[Any]


class HasMember(_Node, frozen=True):
    """The field is a list that holds one of `values`."""

    field: str
    values: list[Any]


class Contains(_Node, frozen=True):
    """The field is a string that holds `text`, or a list with it as a member."""

    field: str
    text: str
    ignore_case: bool


class Compares(_Node, frozen=True):
    """Numbers compare with numbers, and strings with strings."""

    field: str
    comparison: Comparison
    bound: int | float | str


class During(_Node, frozen=True):
    """The field is a time within one of `periods`."""

    field: str
    periods: list[Period]


Filter: TypeAlias = AllOf | AnyOf | Not | Present | Equals | HasMember | Contains | Compares | During

ALWAYS, NEVER = AllOf([]), AnyOf([])

# Fields that no filter can name: a user's own keys of these names are metadata.
INFERRED, FLAGGED, REPLACED_BY, TURNS = "inferred", "flagged", "replaced_by", "turns"
SOURCES, SUPERSEDED_BY = "sources", "superseded_by"
CURRENT = Not(Present(SUPERSEDED_BY))


class View(Struct, frozen=True, array_like=True):
    """Which of a bank's memories a request sees."""

    condition: Filter | None = None
    show_expired: bool = False
    include_merged: bool = False

    def is_by_time_alone(self) -> bool:
        """Postgres, which knows only from when a memory is hidden, can then apply it."""
        return self.condition is None and self.show_expired == self.include_merged
