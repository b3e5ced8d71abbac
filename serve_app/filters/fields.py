"""Indexes a bank's memories by their fields, so that a filter need not visit them one by one."""

from collections.abc import Hashable
from typing import Any, Literal

import msgspec

from serve_app.filters.column import CELL_BYTES, INSTANTS, NUMBERS, Column, ColumnType
from serve_app.filters.grammar import FLAGGED, INFERRED, METADATA, REPLACED_BY, SOURCES, SUPERSEDED_BY, TURNS
from serve_app.kit.postings import Entries, post, unpost
from serve_app.kit.times import iso_period
from serve_app.memories.records import ENTITY_FIELDS, PLAIN, Memory, Traits

Shelf = Literal["string", "number", "json", "member", "present"]
"""A field's values are shelved by what they can be compared with."""
Keys = list[tuple[tuple[str, Shelf], Hashable]]
Cells = list[tuple[tuple[str, ColumnType], float]]

EXACT_IN_A_FLOAT = 2**53
_CONTAINER_BYTES = 400
_canonical_json = msgspec.json.Encoder(order="sorted").encode


class FieldIndex:
    def __init__(self, user_id: str) -> None:
        self._user_id = user_id
        self.memories: list[Memory | None] = []
        """By row, with `None` where a row is not the first of a memory."""
        self.rows_by_id: dict[str, int] = {}
        self.shelves: dict[tuple[str, Shelf], dict[Any, Entries]] = {}
        self.columns: dict[tuple[str, ColumnType], Column] = {}
        self.hidable = 0
        """How many memories expire, or have been merged away."""
        self._entry_bytes = 0

    @property
    def ram_bytes(self) -> int:
        return self._entry_bytes + (len(self.shelves) + len(self.columns)) * _CONTAINER_BYTES

    def holding(self, field: str, text: str) -> list[Memory]:
        rows = self.shelves.get((field, "string"), {}).get(text, ())
        return [memory for row in rows if (memory := self.memories[row])]

    def append(self, memory: Memory) -> None:
        self.memories.append(None)
        self.add(len(self.memories) - 1, memory)

    def add(self, row: int, memory: Memory) -> None:
        self.memories[row] = memory
        self.rows_by_id[memory.id] = row
        self.hidable += memory.traits.hidden_us is not None
        keys, cells = _entries_of(self._user_id, memory)
        for shelf, key in keys:
            self._entry_bytes += post(self.shelves.setdefault(shelf, {}), key, row) + _weight(key)
        for column, value in cells:
            if column not in self.columns:
                self.columns[column] = Column(column[1])
            self.columns[column].add(row, value)
        self._entry_bytes += len(cells) * CELL_BYTES

    def remove(self, row: int) -> Memory:
        memory, self.memories[row] = self.memories[row], None
        assert memory
        del self.rows_by_id[memory.id]
        self.hidable -= memory.traits.hidden_us is not None
        keys, cells = _entries_of(self._user_id, memory)
        for shelf, key in keys:
            self._entry_bytes -= unpost(self.shelves[shelf], key, row) + _weight(key)
            if not self.shelves[shelf]:
                del self.shelves[shelf]
        for column, _ in cells:
            self.columns[column].remove(row)
            if not self.columns[column].rows:
                del self.columns[column]
        self._entry_bytes -= len(cells) * CELL_BYTES
        return memory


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


def _entries_of(user_id: str, memory: Memory) -> tuple[Keys, Cells]:
    """The keys that a memory is shelved under, and its cells in the columns."""
    keys: Keys = [(("kind", "string"), memory.kind)]
    cells: Cells = [(("created_at", INSTANTS), memory.created_us), (("updated_at", INSTANTS), memory.updated_us)]
    for field, text in zip(ENTITY_FIELDS, (user_id, *memory.tags), strict=True):
        if text:
            keys += ((field, "present"), None), ((field, "string"), text)
    if memory.traits is not PLAIN:
        _add_traits(memory.traits, keys, cells)
    for name, value in msgspec.json.decode(memory.metadata_json).items():
        field = METADATA + name
        shelf, key = shelved(value)
        keys.append(((field, shelf), key))
        if value is not None:
            keys.append(((field, "present"), None))
        if shelf == "number":
            cells.append(((field, NUMBERS), max(-EXACT_IN_A_FLOAT, min(value, EXACT_IN_A_FLOAT))))
        elif shelf == "string" and (period := iso_period(value)):
            cells.append(((field, INSTANTS), period[0]))
        elif isinstance(value, list):
            keys += [((field, "member"), member) for member in {shelved(item)[1] for item in value}]
    return keys, cells


def _add_traits(traits: Traits, keys: Keys, cells: Cells) -> None:
    present = {
        "categories": traits.categories,
        "expiration_date": traits.expires_us is not None,
        INFERRED: traits.inferred,
        FLAGGED: traits.is_flagged,
        REPLACED_BY: traits.replaced_by or traits.distilled,
        SUPERSEDED_BY: traits.superseded_by,
    }
    keys += [((field, "present"), None) for field, value in present.items() if value]
    keys += [(("categories", "string"), category) for category in set(traits.categories)]
    keys += [((field, "string"), text) for field, text in references_of(traits)]
    if traits.expires_us is not None:
        cells.append((("expiration_date", INSTANTS), traits.expires_us))


def _weight(key: Hashable) -> int:
    return len(key) if isinstance(key, str | bytes) and len(key) > 64 else 0
