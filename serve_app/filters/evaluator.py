"""The one filter evaluator, for search, list, delete and export. It takes several banks' rows in a single run."""

import operator
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serve_app.filters.column import BLANKS, INSTANTS, NUMBERS, ColumnType
from serve_app.filters.entries import EXACT_IN_A_FLOAT, Shelf, shelved
from serve_app.filters.fields import FieldIndex
from serve_app.filters.grammar import (
    ALWAYS,
    REPLACED_BY,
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
    View,
)
from serve_app.kit.arrays import Mask
from serve_app.kit.pacing import mapped, paced
from serve_app.kit.postings import Entries, pooled
from serve_app.kit.times import DAY_US, EARLIEST_US, Period, now_us
from serve_app.records.memory import Memory, Position

_TEXTS_PER_STEP = 1024
_COMPARE = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}

Lookup = Callable[[dict[Any, Entries]], "Entries | None"]


def condition_for(view: View, indexes: Sequence[FieldIndex]) -> Filter | None:
    """`None` if the view takes in every memory here."""
    parts = [] if view.condition is None else [view.condition]
    if sum([index.hidable for index in indexes]):
        if not view.show_expired:
            parts.append(Not(During("expiration_date", [(EARLIEST_US, now_us() - DAY_US)])))
        if not view.include_merged:
            parts.append(Not(Present(REPLACED_BY)))
    return AllOf(parts) if len(parts) > 1 else next(iter(parts), None)


class Evaluator:
    """No index may change while its evaluator is in use."""

    def __init__(self, indexes: Sequence[FieldIndex], starts: list[int] | None = None) -> None:
        """`starts` has the number of each index's first row, and then the total."""
        self._indexes = indexes
        self._starts = starts or list(accumulate([len(index.memories) for index in indexes], initial=0))

    async def matching(self, view: View) -> list[tuple[int, Memory]]:
        """Each memory in the view, with the place of its index."""
        rows, _, kept = await self._cells_in(view)
        return await mapped(self._memory_at, rows[kept].tolist())

    async def newest(self, view: View, count: int, before: Position | None) -> tuple[int, list[Position]]:
        """How many memories are in the view, and the positions of the first `count` in a list's order."""
        rows, times, kept = await self._cells_in(view)
        total, needed = int(np.count_nonzero(kept)), count
        if before:
            # Those of the very same time may have been listed already.
            needed += int(np.count_nonzero(kept & (times == before[0])))
            kept &= times <= before[0]
        cells = kept.nonzero()[0]
        if len(cells) > needed:
            # The last rows are mostly the latest, so few others are as late as the earliest of them.
            cells = (kept & (times >= times.take(cells[-needed:]).min())).nonzero()[0]
            late = times.take(cells)
            cells = cells[late >= np.partition(late, -needed)[-needed]]
        found = await mapped(self._memory_at, rows.take(cells).tolist())
        positions = sorted([(memory.created_us, memory.id) for _, memory in found], reverse=True)
        return total, [position for position in positions if not before or position < before][:count]

    async def select(self, condition: Filter) -> Mask:
        """Which rows match. What it says of a row without a memory means nothing."""
        mask = np.zeros(self._starts[-1], np.bool_)
        match condition:
            case AllOf(parts):
                mask[:] = True
                async for part in paced(parts):
                    mask &= await self.select(part)
            case AnyOf(parts):
                async for part in paced(parts):
                    mask |= await self.select(part)
            case Not(part):
                return ~await self.select(part)
            case Present("text" | "memory_ids" | "created_at" | "updated_at" | "kind"):
                return ~mask
            case Equals("memory_ids", ids):
                wanted = set(ids)
                for start, index in zip(self._starts, self._indexes, strict=False):
                    mask[[start + index.rows_by_id[id_] for id_ in index.rows_by_id.keys() & wanted]] = True
            case Equals("text") | Contains("text"):
                await self._mark_texts(mask, condition)
            case During(field, periods):
                self._mark(mask, (field, INSTANTS), lambda instants: _within(instants, periods))
            case Compares(field, comparison, int(bound) | float(bound)) if abs(bound) < EXACT_IN_A_FLOAT:
                self._mark(mask, (field, NUMBERS), lambda numbers: _COMPARE[comparison](numbers, bound))
            case _:
                for shelf, lookup in _lookups(condition):
                    mask[self._rows_on((condition.field, shelf), lookup)] = True
        return mask

    def _memory_at(self, row: int) -> tuple[int, Memory]:
        place = bisect_right(self._starts, row) - 1
        memory = self._indexes[place].memories[row - self._starts[place]]
        assert memory
        return place, memory

    async def _cells_in(self, view: View) -> tuple[NDArray[np.uint32], NDArray[np.int64], Mask]:
        """The rows and values of the column of times, and which of its cells are of memories in the view."""
        mask = await self.select(condition_for(view, self._indexes) or ALWAYS)
        rows, times = self._cells(("created_at", INSTANTS))
        kept = mask[_as_index(rows)]
        if len(rows) > sum([len(index.rows_by_id) for index in self._indexes]):
            kept &= times != BLANKS[INSTANTS]
        return rows, times, kept

    def _cells(self, name: tuple[str, ColumnType]) -> tuple[NDArray[np.uint32], NDArray[Any]]:
        columns = [index.columns.get(name) for index in self._indexes]
        rows = pooled([column.rows if column else None for column in columns], np.array(self._starts[:-1], np.uint32))
        values = [column.values for column in columns if column]
        return rows, np.frombuffer(values[0] if len(values) == 1 else b"".join(values), name[1])

    def _mark(self, mask: Mask, column: tuple[str, ColumnType], test: Callable[[NDArray[Any]], Mask]) -> None:
        rows, values = self._cells(column)
        mask[_as_index(rows)] = test(values)

    async def _mark_texts(self, mask: Mask, test: Equals | Contains) -> None:
        steps = [
            (start + first, index.memories, first)
            for start, index in zip(self._starts, self._indexes, strict=False)
            for first in range(0, len(index.memories), _TEXTS_PER_STEP)
        ]
        async for start, memories, first in paced(steps):
            texts = [memory.text if memory else "" for memory in memories[first : first + _TEXTS_PER_STEP]]
            mask[start : start + len(texts)] = list(_test_texts(test, texts))

    def _rows_on(self, name: tuple[str, Shelf], lookup: Lookup) -> NDArray[np.uint32]:
        shelves = [index.shelves.get(name) for index in self._indexes]
        return pooled([lookup(shelf) if shelf else None for shelf in shelves], np.array(self._starts[:-1], np.uint32))


def _lookups(test: Present | Equals | HasMember | Contains | Compares) -> Iterator[tuple[Shelf, Lookup]]:
    """The shelves that can hold matches, and how to find them there."""
    match test:
        case Present():
            yield "present", _any_of({None})
        case Equals(_, values):
            keys = set(map(shelved, values))
            for shelf in {shelf for shelf, _ in keys}:
                yield shelf, _any_of({key for name, key in keys if name == shelf})
        case HasMember(_, values):
            yield "member", _any_of({shelved(value)[1] for value in values})
        case Contains(_, text, ignore_case):
            fold = str.casefold if ignore_case else str
            wanted = fold(text)
            yield "string", _all_of(lambda shelf: compress(shelf.values(), _test_texts(test, shelf)))
            yield (
                "member",
                _all_of(lambda shelf: [rows for key, rows in shelf.items() if _is_text(key) and fold(key) == wanted]),
            )
        case Compares(_, comparison, bound):
            compare = _COMPARE[comparison]
            yield shelved(bound)[0], _all_of(lambda shelf: compress(shelf.values(), map(compare, shelf, repeat(bound))))


def _as_index(rows: NDArray[np.uint32]) -> slice | NDArray[np.uint32]:
    """They ascend."""
    return slice(len(rows)) if len(rows) and rows[-1] == len(rows) - 1 else rows


def _is_text(key: object) -> bool:
    return type(key) is str


def _any_of(keys: set[Any]) -> Lookup:
    if len(keys) == 1:
        return operator.methodcaller("get", *keys)
    return _all_of(lambda shelf: map(shelf.__getitem__, shelf.keys() & keys))


def _all_of(lists: Callable[[dict[Any, Entries]], Iterable[Entries]]) -> Lookup:
    return lambda shelf: array("I", b"".join(lists(shelf)))


def _test_texts(test: Equals | Contains, texts: Iterable[str]) -> Iterator[bool]:
    if isinstance(test, Equals):
        return map(set(test.values).__contains__, texts)
    if test.ignore_case:
        return map(operator.contains, map(str.casefold, texts), repeat(test.text.casefold()))
    return map(operator.contains, texts, repeat(test.text))


def _within(times: NDArray[np.int64], periods: list[Period]) -> Mask:
    if len(periods) == 1:
        return (times >= periods[0][0]) & (times <= periods[0][1])
    # A time lies in some period if more of them have begun than have ended.
    firsts, lasts = np.sort(np.array(periods, np.int64).reshape(-1, 2), axis=0).T
    inside: Mask = firsts.searchsorted(times, "right") > lasts.searchsorted(times, "left")
    return inside
