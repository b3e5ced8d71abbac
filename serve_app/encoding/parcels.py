"""Divides bulk work, so that others get a turn between its parts."""

from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def parcels_of(items: Iterable[Item], size_of: Callable[[Item], int], full: int) -> Generator[list[Item], None, None]:
    """Each but the last ends with the item that brings its size to `full`."""
    parcel, size = [], 0
    for item in items:
        parcel.append(item)
        size += size_of(item)
        if size >= full:
            yield parcel
            parcel, size = [], 0
    if parcel:
        yield parcel
