"""One field's numbers or instants, laid out so that NumPy can test a range of them at once."""

import math
from array import array
from bisect import bisect_left
from itertools import repeat
from typing import Any, Literal

CELL_BYTES = 13
ColumnType = Literal["d", "q"]
NUMBERS: ColumnType = "d"
INSTANTS: ColumnType = "q"
BLANKS = {NUMBERS: math.nan, INSTANTS: -(2**63)}
"""They lie in no range."""
MAX_ROWS_PER_VALUE = 4


class Column:
    """A field that many rows have keeps a cell for every row, which is quicker to test. Any other is sparse."""

    __slots__ = ("_blank", "filled", "rows", "values")

    def __init__(self, typecode: ColumnType) -> None:
        self.rows = array("I")
        self.values: array[Any] = array(typecode)
        self.filled = 0
        self._blank = BLANKS[typecode]

    def add(self, cells: dict[int, float]) -> int:
        """By row, ascending. Returns the bytes that this took."""
        size, last = len(self.rows), self.rows[-1] if self.rows else -1
        self.filled += len(cells)
        if next(iter(cells)) <= last:
            for row, value in cells.items():
                self.put(row, value)
        elif last == size - 1 and (end := next(reversed(cells)) + 1) <= MAX_ROWS_PER_VALUE * self.filled:
            self.rows.extend(range(size, end))
            self.values.extend(map(cells.get, range(size, end), repeat(self._blank)))
        else:
            self.rows.extend(cells)
            self.values.extend(cells.values())
        return (len(self.rows) - size) * CELL_BYTES

    def put(self, row: int, value: float) -> None:
        place = bisect_left(self.rows, row)
        if place < len(self.rows) and self.rows[place] == row:
            self.values[place] = value
        else:
            self.rows.insert(place, row)
            self.values.insert(place, value)

    def remove(self, row: int) -> None:
        """Its cell stays for the row's next memory, since closing it up would move all the later ones."""
        self.put(row, self._blank)
        self.filled -= 1
