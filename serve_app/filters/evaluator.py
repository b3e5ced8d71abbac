"""The one filter evaluator. It tests each field's distinct values, not each memory."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, repeat
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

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
from serve_app.kit.arrays import Mask, with_room
from serve_app.kit.pacing import paced
from serve_app.kit.times import Period, iso_period
from serve_app.memories.records import Memory
from serve_app.search.postings import Entries, joined, post, unpost

Shelf = Literal["string", "number", "json", "member", "instant", "present"]
"""A field's values are shelved by what they can be compared with."""

_SHELF_BYTES = 400
_TIME_COLUMNS = {"created_at": 0, "updated_at": 1}
_TEXTS_PER_STEP = 1024
_COMPARE = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_canonical_json = msgspec.json.Encoder(order="sorted").encode


class FieldIndex:
    """Indexes the fields of `memories`, whose owner reports each change through `add` and `remove`."""

    def __init__(self, user_id: str, memories: Sequence[Memory | None], rows_by_id: Mapping[str, int]) -> None:
        self._user_id = user_id
        self._memories = memories
        self._rows_by_id = rows_by_id
        self._shelves: dict[tuple[str, Shelf], dict[Any, Entries]] = {}
        self._times: NDArray[np.int64] = np.zeros((0, len(_TIME_COLUMNS)), np.int64)
        self.ram_bytes = 0

    def add(self, row: int, memory: Memory) -> None:
        self._times = with_room(self._times, row + 1)
        self._times[row] = memory.created_us, memory.updated_us
        for shelf, key in self._keys_of(memory):
            if shelf not in self._shelves:
                self._shelves[shelf] = {}
                self.ram_bytes += _SHELF_BYTES
            self.ram_bytes += post(self._shelves[shelf], key, row) + _weight(key)

    def remove(self, row: int, memory: Memory) -> None:
        for shelf, key in self._keys_of(memory):
            self.ram_bytes -= unpost(self._shelves[shelf], key, row) + _weight(key)
            if not self._shelves[shelf]:
                del self._shelves[shelf]
                self.ram_bytes -= _SHELF_BYTES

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
            case Present("text" | "memory_ids" | "created_at" | "updated_at"):
                return ~mask
            case Equals("memory_ids", ids):
                mask[[self._rows_by_id[id_] for id_ in ids if id_ in self._rows_by_id]] = True
            case Equals("text") | Contains("text"):
                async for start in paced(range(0, len(mask), _TEXTS_PER_STEP)):
                    step = slice(start, start + _TEXTS_PER_STEP)
                    texts = [memory.text if memory else "" for memory in self._memories[step]]
                    mask[step] = list(_test_texts(condition, texts))
            case During(field, periods) if field in _TIME_COLUMNS:
                self._times = with_room(self._times, len(mask))
                return _within(self._times[: len(mask), _TIME_COLUMNS[field]], periods)
            case _:
                mask[joined(self._matching_lists(condition))] = True
        return mask

    def _matching_lists(self, test: Present | Equals | HasMember | Contains | Compares | During) -> Iterable[Entries]:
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
            case During(_, periods):
                instants = shelf("instant")
                return compress(instants.values(), _within(np.fromiter(instants, np.int64), periods).tolist())

    def _keys_of(self, memory: Memory) -> Iterator[tuple[tuple[str, Shelf], Hashable]]:
        own = {
            "user_id": self._user_id,
            "agent_id": memory.agent_id,
            "app_id": memory.app_id,
            "run_id": memory.run_id,
            "kind": memory.kind,
        }
        for field, text in own.items():
            if text:
                yield (field, "present"), None
                yield (field, "string"), text
        for name, value in msgspec.json.decode(memory.metadata_json).items():
            field = METADATA + name
            shelf, key = _shelved(value)
            yield (field, shelf), key
            if value is not None:
                yield (field, "present"), None
            if isinstance(value, list):
                for member in {_shelved(item)[1] for item in value}:
                    yield (field, "member"), member
            elif isinstance(value, str) and (period := iso_period(value)):
                yield (field, "instant"), period[0]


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
