"""Indexes a bank's memories by their fields, so that a filter need not visit them one by one."""

from collections import defaultdict
from itertools import repeat
from typing import Any

from serve_app.filters.column import CELL_BYTES, Column, ColumnType
from serve_app.filters.entries import FieldEntries, Filed, Shelf
from serve_app.kit.gaps import Gaps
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

    def append(self, *memories: Memory) -> None:
        """Many at once take far less time each."""
        self.memories += [None] * len(memories)
        self.add(list(enumerate(memories, len(self.memories) - len(memories))))

    def add(self, filed: Filed) -> None:
        for row, memory in filed:
            self.memories[row], self.rows_by_id[memory.id] = memory, row
        at_end, self._last_row = filed[0][0] > self._last_row, max(self._last_row, filed[-1][0])
        self._enter(FieldEntries(self._user_id, filed), at_end)

    def replace(self, row: int, memory: Memory) -> None:
        """What is unchanged stays shelved, since the long lists are slow to change."""
        earlier, self.memories[row] = self.memories[row], memory
        assert earlier
        old, new = (FieldEntries(self._user_id, [(row, each)]) for each in (earlier, memory))
        for shelf in [shelf for shelf, keys in old.keys.items() if new.keys.get(shelf) == keys]:
            del old.keys[shelf], new.keys[shelf]
        self._withdraw(old, None)
        self._enter(new, at_end=False)

    def remove(self, *rows: int, gaps: Gaps | None = None) -> None:
        """Many at once take far less time each."""
        filed = [(row, memory) for row in sorted(rows) if (memory := self.memories[row])]
        for row, memory in filed:
            self.memories[row] = None
            del self.rows_by_id[memory.id]
        self._withdraw(FieldEntries(self._user_id, filed), gaps)

    def _enter(self, entries: FieldEntries, at_end: bool) -> None:
        self.hidable += entries.hidable
        self._entry_bytes += entries.key_bytes
        for shelf, (keys, rows) in entries.keys.items():
            self._entry_bytes += post(self.shelves[shelf], keys, rows, at_end=at_end)
        for name, cells in entries.cells.items():
            if name not in self.columns:
                self.columns[name] = Column(name[1])
            self._entry_bytes += self.columns[name].add(cells)

    def _withdraw(self, entries: FieldEntries, gaps: Gaps | None) -> None:
        self.hidable -= entries.hidable
        self._entry_bytes -= entries.key_bytes
        for shelf, (keys, rows) in entries.keys.items():
            self._entry_bytes -= sum(map(unpost, repeat(self.shelves[shelf]), keys, rows, repeat(gaps)))
            if not self.shelves[shelf]:
                del self.shelves[shelf]
        for name, cells in entries.cells.items():
            column = self.columns[name]
            for row in cells:
                column.remove(row)
            if not column.filled:
                self._entry_bytes -= len(self.columns.pop(name).rows) * CELL_BYTES
