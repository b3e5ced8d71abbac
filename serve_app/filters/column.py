"""One field's numbers or instants, laid out so that NumPy can test a range of them at once."""

from array import array
from bisect import bisect_left
from typing import Any, Literal

CELL_BYTES = 13
ColumnType = Literal["d", "q"]
NUMBERS: ColumnType = "d"
INSTANTS: ColumnType = "q"


class Column:
    """Sparse: it has a cell only for the rows that have a value."""

    __slots__ = ("rows", "values")

    def __init__(self, typecode: ColumnType) -> None:
        self.rows = array("I")
        self.values: array[Any] = array(typecode)

    def add(self, cells: dict[int, float]) -> None:
        """By row, ascending."""
        if not self.rows or next(iter(cells)) > self.rows[-1]:
            self.rows.extend(cells)
            self.values.extend(cells.values())
            return
        for row, value in cells.items():
            place = bisect_left(self.rows, row)
            self.rows.insert(place, row)
            self.values.insert(place, value)

    def remove(self, row: int) -> None:
        place = bisect_left(self.rows, row)
        del self.rows[place], self.values[place]
