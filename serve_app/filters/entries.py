"""The keys that memories are shelved under, and their cells in the columns."""

from collections import defaultdict
from collections.abc import Hashable
from itertools import compress
from operator import attrgetter
from typing import Any, Literal

import msgspec

from serve_app.filters.column import INSTANTS, NUMBERS, ColumnType
from serve_app.filters.grammar import FLAGGED, INFERRED, METADATA, REPLACED_BY, SOURCES, SUPERSEDED_BY, TURNS
from serve_app.kit.times import iso_period
from serve_app.records.memory import PLAIN, TAG_FIELDS, Memory, Traits

Shelf = Literal["string", "number", "json", "member", "present"]
"""A field's values are shelved by what they can be compared with."""
Filed = list[tuple[int, Memory]]
"""Memories with their rows, which ascend."""

EXACT_IN_A_FLOAT = 2**53
_SHORT_KEY_CHARS = 64
_canonical_json = msgspec.json.Encoder(order="sorted").encode


class FieldEntries:
    """Worked out a field at a time, which is several times quicker than a memory at a time."""

    def __init__(self, user_id: str, filed: Filed) -> None:
        self.keys: defaultdict[tuple[str, Shelf], tuple[list[Any], list[int]]] = defaultdict(lambda: ([], []))
        """For each shelf, keys and their rows."""
        self.cells: defaultdict[tuple[str, ColumnType], dict[int, float]] = defaultdict(dict)
        self.hidable = 0
        self.key_bytes = 0
        """Of the keys that are longer than usual."""
        rows, memories = [row for row, _ in filed], [memory for _, memory in filed]
        self.keys["kind", "string"] = [memory.kind for memory in memories], rows
        self.cells["created_at", INSTANTS] = {row: memory.created_us for row, memory in filed}
        self.cells["updated_at", INSTANTS] = {row: memory.updated_us for row, memory in filed}
        self._add_ids("user_id", [user_id] * len(rows), rows)
        for field in TAG_FIELDS:
            self._add_ids(field, list(map(attrgetter(field), memories)), rows)
        values: defaultdict[str, list[tuple[Any, int]]] = defaultdict(list)
        decoded = msgspec.json.decode(f"[{','.join([memory.metadata_json for memory in memories])}]")
        for (row, memory), metadata in zip(filed, decoded, strict=True):
            if memory.traits is not PLAIN:
                self._add_traits(memory.traits, row)
            for name, value in metadata.items():
                values[name].append((value, row))
        for name, found in values.items():
            self._add_metadata(METADATA + name, found)

    def _add_ids(self, field: str, names: list[Any], rows: list[int]) -> None:
        if named := list(compress(rows, names)):
            self.keys[field, "string"] = list(filter(None, names)), named
            self.keys[field, "present"] = [None] * len(named), named

    def _add_metadata(self, field: str, found: list[tuple[Any, int]]) -> None:
        if present := [row for value, row in found if value is not None]:
            self.keys[field, "present"] = [None] * len(present), present
        for value, row in found:
            shelf, key = shelved(value)
            self._add_key(field, shelf, key, row)
            if shelf == "number":
                self.cells[field, NUMBERS][row] = max(-EXACT_IN_A_FLOAT, min(value, EXACT_IN_A_FLOAT))
            elif shelf == "string" and (period := iso_period(value)):
                self.cells[field, INSTANTS][row] = period[0]
            elif type(value) is list:
                for member in {shelved(item)[1] for item in value}:
                    self._add_key(field, "member", member, row)

    def _add_traits(self, traits: Traits, row: int) -> None:
        for field, value in (
            ("categories", traits.categories),
            ("expiration_date", traits.expires_us is not None),
            (INFERRED, traits.inferred),
            (FLAGGED, traits.is_flagged),
            (REPLACED_BY, traits.replaced_by or traits.distilled),
            (SUPERSEDED_BY, traits.superseded_by),
        ):
            if value:
                self._add_key(field, "present", None, row)
        for category in set(traits.categories):
            self._add_key("categories", "string", category, row)
        for field, text in references_of(traits):
            self._add_key(field, "string", text, row)
        if traits.expires_us is not None:
            self.cells["expiration_date", INSTANTS][row] = traits.expires_us
        self.hidable += traits.hidden_us is not None

    def _add_key(self, field: str, shelf: Shelf, key: Hashable, row: int) -> None:
        keys, rows = self.keys[field, shelf]
        keys.append(key)
        rows.append(row)
        if isinstance(key, (str, bytes)) and len(key) > _SHORT_KEY_CHARS:
            self.key_bytes += len(key)


def shelved(value: object) -> tuple[Shelf, Hashable]:
    """Python holds that True equals 1, so booleans are keyed by their JSON, like lists and objects."""
    if type(value) is str:
        return "string", value
    if type(value) is int or type(value) is float:
        return "number", value
    return "json", _canonical_json(value)


def references_of(traits: Traits) -> set[tuple[str, str]]:
    """Fields and values by which the removal of another memory finds this one."""
    references = {(TURNS, turn) for turn in traits.before + traits.after}
    references.update((SOURCES, source) for source in traits.sources)
    if traits.replaced_by:
        references.add((REPLACED_BY, traits.replaced_by))
    if traits.superseded_by:
        references.add((SUPERSEDED_BY, traits.superseded_by))
    return references
