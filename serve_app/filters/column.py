"""One field's numbers or instants, laid out so that NumPy can test a range of them at once."""

from array import array
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import Mask

CELL_BYTES = 13


class Column:
    """Sparse: it has a cell only for the rows that have a value."""

    __slots__ = ("_rows", "_values")

    def __init__(self, typecode: Literal["d", "q"]) -> None:
        self._rows = array("I")
        self._values: array[Any] = array(typecode)

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, row: int, value: float) -> None:
        place = len(self._rows) if not self._rows or row > self._rows[-1] else bisect_left(self._rows, row)
        self._rows.insert(place, row)
        self._values.insert(place, value)

    def remove(self, row: int) -> None:
        place = bisect_left(self._rows, row)
        del self._rows[place], self._values[place]

    def mark(self, mask: Mask, test: Callable[[NDArray[Any]], Mask]) -> None:
        passed = test(np.frombuffer(self._values, self._values.typecode))
        if len(passed) == len(mask):
            mask[:] = passed
        else:
            mask[np.frombuffer(self._rows, np.uint32)] = passed
