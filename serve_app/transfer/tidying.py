"""Turns a row as it was found into one that the server's import takes."""

import ast
import csv
import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from serve_app.errors import InvalidRequest
from serve_app.records.memory import ENTITY_FIELDS
from serve_app.transfer.columns import field_named, is_derived, is_own_name
from serve_app.transfer.dates import DateOrder, iso_time
from serve_app.transfer.sources import SourceRow

_TIMES = ("created_at", "updated_at", "expiration_date")
_IDS = ("id", "org_id", "project_id", *ENTITY_FIELDS)
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d\d")
"""Long ids that differ in their last digits would become one, and so would their users."""
_NOTHING = frozenset({"", "NULL", "null", "None", "NaN", "nan", "N/A", "#N/A", "\\N"})
_TRUTH = {**dict.fromkeys(("true", "yes", "y", "t", "1"), True), **dict.fromkeys(("false", "no", "n", "f", "0"), False)}
_MAX_LITERAL_CHARS = 2**18


@dataclass
class Tidier:
    date_order: DateOrder | None = None
    user_id: str | None = None
    """For the rows that have no entity id."""
    org_id: str | None = None
    project_id: str | None = None
    """With `org_id`, replaces each row's own."""
    kept_as_metadata: set[str] = field(default_factory=set)

    def tidy(self, source: SourceRow) -> dict[str, Any]:
        if source.fault or not isinstance(source.fields, dict):
            raise InvalidRequest(source.fault or "It is not an object.")
        row, others = self._sorted(source)
        if "memory" not in row:
            raise InvalidRequest("It has no `memory` or `text`.")
        for name in row.keys() & _IDS:
            if _ROUNDED.fullmatch(str(row[name])):
                raise InvalidRequest(f"`{name}` is {row[name]}, which a spreadsheet has rounded; save ids as text.")
        for name in row.keys() & _TIMES:
            row[name] = iso_time(name, row[name], self.date_order)
        for name in row.keys() & ("immutable", "inferred"):
            row[name] = _TRUTH.get(str(row[name]).lower(), row[name])
        for name in row.keys() & ("metadata", "input", "source_turn_ids"):
            row[name] = _structure(name, row[name])
        if isinstance(names := row.get("categories"), str):
            row["categories"] = _categories(names)
        if others and isinstance(row.setdefault("metadata", {}), dict):
            row["metadata"] = others | row["metadata"]
        if self.user_id and not row.keys() & ENTITY_FIELDS:
            row["user_id"] = self.user_id
        if self.org_id or self.project_id:
            row |= {"org_id": self.org_id, "project_id": self.project_id or row.get("project_id")}
        return row

    def _sorted(self, source: SourceRow) -> tuple[dict[str, Any], dict[str, Any]]:
        """The memory's own fields, and the others, which become metadata."""
        row: dict[str, Any] = {}
        others = {}
        for name, own in _plan(tuple(source.fields)):
            value = source.fields[name]
            if source.from_cells and own != "memory":
                value = None if value.strip() in _NOTHING else value.strip()
            if value is None or value == "":
                continue
            if own is not None and row.setdefault(own, value) == value:
                continue
            name = name.removeprefix("metadata.")
            others[name] = value
            self.kept_as_metadata.add(name)
        return row, others


@lru_cache(64)
def _plan(names: tuple[str, ...]) -> list[tuple[str, str | None]]:
    """Each name with its field. A field's own name goes before its other names, so that it wins."""
    fields = [(name, field_named(name)) for name in names if not is_derived(name)]
    return sorted(fields, key=lambda pair: not is_own_name(pair[0], pair[1] or pair[0]))


def _categories(cell: str) -> object:
    if cell.startswith("["):
        # NumPy leaves out the commas, and Python would then join the names.
        return _structure("categories", re.sub(r"(?<=')\s+(?=')", ",", cell))
    if cell.startswith("{") and cell.endswith("}"):
        # An array from Postgres.
        return next(csv.reader([" ".join(cell[1:-1].split())], escapechar="\\"))
    return [name for name in re.split(r"[,;|]", cell) if name.strip()]


def _structure(name: str, value: object) -> object:
    """In a cell, it is JSON, or the `repr` that a data frame writes."""
    if not isinstance(value, str):
        return value
    try:
        try:
            return msgspec.json.Decoder(float_hook=Decimal).decode(value)
        except msgspec.DecodeError:
            return msgspec.to_builtins(ast.literal_eval(value[:_MAX_LITERAL_CHARS]), str_keys=True)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InvalidRequest(f"`{name}` is not valid JSON.") from None
