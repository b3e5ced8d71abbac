"""Inverted lists: for each key, sorted 32-bit entries that NumPy can read without converting."""

from array import array
from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.gaps import Gaps

Key = TypeVar("Key", bound=Hashable)
Entries: TypeAlias = "array[int]"

KEY_BYTES = 200
"""About what a key costs in RAM: itself, its array and its slot in the dictionary."""
ENTRY_BYTES = 5


def new_lists() -> "defaultdict[Any, Entries]":
    """Read them with `get`."""
    return defaultdict(partial(array, "I"))


def post(lists: "defaultdict[Key, Entries]", keys: Iterable[Key], entries: list[int], *, at_end: bool) -> int:
    """Add each entry under its key, and return the bytes that this took. `at_end` if they follow all others."""
    keys_before = len(lists)
    place: Callable[[Entries, int], None] = array.append if at_end else insort
    # This runs the loop in C.
    deque(map(place, map(lists.__getitem__, keys), entries), maxlen=0)
    return len(entries) * ENTRY_BYTES + (len(lists) - keys_before) * (KEY_BYTES - ENTRY_BYTES)


def unpost(lists: dict[Key, Entries], key: Key, entry: int, gaps: Gaps | None = None) -> int:
    """Remove the first entry from `entry` on, and its key with the last one. Return the bytes that this freed."""
    entries = lists[key]
    if len(entries) == 1 or (gaps and not gaps.leave(entries, bisect_left(entries, entry))):
        del lists[key]
        return KEY_BYTES
    if not gaps:
        del entries[bisect_left(entries, entry)]
    return ENTRY_BYTES


def joined(lists: Iterable[Entries]) -> NDArray[np.uint32]:
    return np.frombuffer(b"".join(lists), np.uint32)


def pooled(lists: Sequence["Entries | None"], offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Several banks' lists as one, with each bank's offset added to its entries."""
    if len(lists) == 1:
        return np.frombuffer(lists[0] or b"", np.uint32)
    return joined(filter(None, lists)) + offsets.repeat([len(entries) if entries else 0 for entries in lists])
