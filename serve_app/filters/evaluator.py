"""The one filter evaluator. It works from indexes of the fields, not memory by memory."""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, repeat
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from serve_app.filters.column import CELL_BYTES, Column
from serve_app.filters.grammar import (
    METADATA,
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
)
from serve_app.kit.arrays import Mask
from serve_app.kit.pacing import paced
from serve_app.kit.times import Period, iso_period
from serve_app.memories.records import Memory
from serve_app.search.postings import Entries, joined, post, unpost

Shelf = Literal["string", "number", "json", "member", "present"]
"""A field's values are shelved by what they can be compared with."""
ColumnType = Literal["d", "q"]
_NUMBERS: ColumnType = "d"
_INSTANTS: ColumnType = "q"

_CONTAINER_BYTES = 400
_TEXTS_PER_STEP = 1024
_EXACT_IN_A_FLOAT = 2**53
_COMPARE = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_canonical_json = msgspec.json.Encoder(order="sorted").encode


class FieldIndex:
    """Indexes the fields of `memories`, whose owner reports each change through `add` and `remove`."""

    def __init__(self, user_id: str, memories: Sequence[Memory | None], rows_by_id: Mapping[str, int]) -> None:
        self._user_id = user_id
        self._memories = memories
        self._rows_by_id = rows_by_id
        self._shelves: dict[tuple[str, Shelf], dict[Any, Entries]] = {}
        self._columns: dict[tuple[str, ColumnType], Column] = {}
        self._entry_bytes = 0

    @property
    def ram_bytes(self) -> int:
        return self._entry_bytes + (len(self._shelves) + len(self._columns)) * _CONTAINER_BYTES

    def add(self, row: int, memory: Memory) -> None:
        keys, cells = _entries_of(self._user_id, memory)
        for shelf, key in keys:
            self._entry_bytes += post(self._shelves.setdefault(shelf, {}), key, row) + _weight(key)
        for column, value in cells:
            if column not in self._columns:
                self._columns[column] = Column(column[1])
            self._columns[column].add(row, value)
        self._entry_bytes += len(cells) * CELL_BYTES

    def remove(self, row: int, memory: Memory) -> None:
        keys, cells = _entries_of(self._user_id, memory)
        for shelf, key in keys:
            self._entry_bytes -= unpost(self._shelves[shelf], key, row) + _weight(key)
            if not self._shelves[shelf]:
                del self._shelves[shelf]
        for column, _ in cells:
            self._columns[column].remove(row)
            if not self._columns[column]:
                del self._columns[column]
        self._entry_bytes -= len(cells) * CELL_BYTES

    async def select(self, condition: Filter) -> Mask:
        """Which rows match. What it says of a row without a memory means nothing."""
        mask = np.zeros(len(self._memories), np.bool_)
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
                mask[[self._rows_by_id[id_] for id_ in ids if id_ in self._rows_by_id]] = True
            case Equals("text") | Contains("text"):
                async for start in paced(range(0, len(mask), _TEXTS_PER_STEP)):
                    step = slice(start, start + _TEXTS_PER_STEP)
                    texts = [memory.text if memory else "" for memory in self._memories[step]]
                    mask[step] = list(_test_texts(condition, texts))
            case During(field, periods):
                self._mark(mask, (field, _INSTANTS), lambda instants: _within(instants, periods))
            case Compares(field, comparison, int(bound) | float(bound)) if abs(bound) < _EXACT_IN_A_FLOAT:
                self._mark(mask, (field, _NUMBERS), lambda numbers: _COMPARE[comparison](numbers, bound))
            case _:
                mask[joined(self._matching_lists(condition))] = True
        return mask

    def _mark(self, mask: Mask, column: tuple[str, ColumnType], test: Callable[[NDArray[Any]], Mask]) -> None:
        if column in self._columns:
            self._columns[column].mark(mask, test)

    def _matching_lists(self, test: Present | Equals | HasMember | Contains | Compares) -> Iterable[Entries]:
        def shelf(name: Shelf) -> dict[Any, Entries]:
            return self._shelves.get((test.field, name), {})

        match test:
            case Present():
                return shelf("present").values()
            case Equals(_, values):
                return filter(None, (shelf(name).get(key) for name, key in set(map(_shelved, values))))
            case HasMember(_, values):
                return filter(None, map(shelf("member").get, {_shelved(value)[1] for value in values}))
            case Contains(_, text, ignore_case):
                fold = str.casefold if ignore_case else str
                wanted = fold(text)
                members = [rows for key, rows in shelf("member").items() if type(key) is str and fold(key) == wanted]
                return [*compress(shelf("string").values(), _test_texts(test, shelf("string"))), *members]
            case Compares(_, comparison, bound):
                peers = shelf(_shelved(bound)[0])
                return compress(peers.values(), map(_COMPARE[comparison], peers, repeat(bound)))


def _entries_of(
    user_id: str, memory: Memory
) -> tuple[list[tuple[tuple[str, Shelf], Hashable]], list[tuple[tuple[str, ColumnType], float]]]:
    """The keys that a memory is shelved under, and its cells in the columns."""
    keys: list[tuple[tuple[str, Shelf], Hashable]] = [(("kind", "string"), memory.kind)]
    cells: list[tuple[tuple[str, ColumnType], float]] = [
        (("created_at", _INSTANTS), memory.created_us),
        (("updated_at", _INSTANTS), memory.updated_us),
    ]
    entities = {"user_id": user_id, "agent_id": memory.agent_id, "app_id": memory.app_id, "run_id": memory.run_id}
    for field, text in entities.items():
        if text:
            keys += ((field, "present"), None), ((field, "string"), text)
    for name, value in msgspec.json.decode(memory.metadata_json).items():
        field = METADATA + name
        shelf, key = _shelved(value)
        keys.append(((field, shelf), key))
        if value is not None:
            keys.append(((field, "present"), None))
        if shelf == "number":
            cells.append(((field, _NUMBERS), max(-_EXACT_IN_A_FLOAT, min(value, _EXACT_IN_A_FLOAT))))
        elif shelf == "string" and (period := iso_period(value)):
            cells.append(((field, _INSTANTS), period[0]))
        elif isinstance(value, list):
            keys += [((field, "member"), member) for member in {_shelved(item)[1] for item in value}]
    return keys, cells


def _shelved(value: object) -> tuple[Shelf, Hashable]:
    """Python holds that True equals 1, so booleans are keyed by their JSON, like lists and objects."""
    if type(value) is str:
        return "string", value
    if type(value) is int or type(value) is float:
        return "number", value
    return "json", _canonical_json(value)


def _weight(key: Hashable) -> int:
    return len(key) if isinstance(key, str | bytes) and len(key) > 64 else 0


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
