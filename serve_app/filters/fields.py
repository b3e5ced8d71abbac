"""Indexes a bank's memories by their fields, so that a filter need not visit them one by one."""

from collections import defaultdict
from typing import Any

from serve_app.filters.column import CELL_BYTES, Column, ColumnType
from serve_app.filters.entries import FieldEntries, Filed, Shelf
from serve_app.kit.postings import Entries, new_lists, post, unpost
from serve_app.records.memory import Memory

_CONTAINER_BYTES = 400


class FieldIndex:
    def __init__(self, user_id: str) -> None:
        self._user_id = user_id
        self.memories: list[Memory | None] = []
        """By row, with `None` where a row is not the first of a memory."""
        self.rows_by_id: dict[str, int] = {}
        self.shelves: defaultdict[tuple[str, Shelf], defaultdict[Any, Entries]] = defaultdict(new_lists)
        self.columns: dict[tuple[str, ColumnType], Column] = {}
        self.hidable = 0
        """How many memories expire, or have been merged away."""
        self._entry_bytes = 0
        self._last_row = -1

    @property
    def ram_bytes(self) -> int:
        return self._entry_bytes + (len(self.shelves) + len(self.columns)) * _CONTAINER_BYTES

    def holding(self, field: str, text: str) -> list[Memory]:
        rows = shelf.get(text, ()) if (shelf := self.shelves.get((field, "string"))) else ()
        return [memory for row in rows if (memory := self.memories[row])]

    def append(self, memory: Memory) -> None:
        self.memories.append(None)
        self.add([(len(self.memories) - 1, memory)])

    def add(self, filed: Filed) -> None:
        for row, memory in filed:
            self.memories[row], self.rows_by_id[memory.id] = memory, row
        at_end, self._last_row = filed[0][0] > self._last_row, max(self._last_row, filed[-1][0])
        entries = FieldEntries(self._user_id, filed)
        self.hidable += entries.hidable
        self._entry_bytes += entries.key_bytes
        for shelf, (keys, rows) in entries.keys.items():
            self._entry_bytes += post(self.shelves[shelf], keys, rows, at_end=at_end)
        for column, cells in entries.cells.items():
            if column not in self.columns:
                self.columns[column] = Column(column[1])
            self.columns[column].add(cells)
            self._entry_bytes += len(cells) * CELL_BYTES

    def remove(self, row: int) -> Memory:
        memory, self.memories[row] = self.memories[row], None
        assert memory
        del self.rows_by_id[memory.id]
        entries = FieldEntries(self._user_id, [(row, memory)])
        self.hidable -= entries.hidable
        self._entry_bytes -= entries.key_bytes + len(entries.cells) * CELL_BYTES
        for shelf, (keys, _) in entries.keys.items():
            self._entry_bytes -= sum([unpost(self.shelves[shelf], key, row) for key in keys])
            if not self.shelves[shelf]:
                del self.shelves[shelf]
        for column in entries.cells:
            self.columns[column].remove(row)
            if not self.columns[column].rows:
                del self.columns[column]
        return memory
