"""Inverted lists: for each key, sorted 32-bit entries that NumPy can read without converting."""

from array import array
from bisect import bisect_left, insort
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Key = TypeVar("Key", bound=Hashable)
Entries: TypeAlias = "array[int]"

KEY_BYTES = 200
"""About what a key costs in RAM: itself, its array and its slot in the dictionary."""
ENTRY_BYTES = 5


def post(lists: dict[Key, Entries], key: Key, entry: int) -> int:
    """Add an entry, and return the bytes that this took."""
    entries = lists.get(key)
    if entries is None:
        lists[key] = array("I", (entry,))
        return KEY_BYTES
    if entry > entries[-1]:
        entries.append(entry)
    else:
        insort(entries, entry)
    return ENTRY_BYTES


def unpost(lists: dict[Key, Entries], key: Key, entry: int) -> int:
    """Remove an entry, and its key with the last one. Return the bytes that this freed."""
    entries = lists[key]
    if len(entries) == 1:
        del lists[key]
        return KEY_BYTES
    del entries[bisect_left(entries, entry)]
    return ENTRY_BYTES


def joined(lists: Iterable[Entries]) -> NDArray[np.uint32]:
    return np.frombuffer(b"".join(lists), np.uint32)


def pooled(lists: Sequence["Entries | None"], offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Several banks' lists as one, with each bank's offset added to its entries."""
    if len(lists) == 1:
        return np.frombuffer(lists[0] or b"", np.uint32)
    return joined(filter(None, lists)) + offsets.repeat([len(entries) if entries else 0 for entries in lists])
