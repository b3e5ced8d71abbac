"""The inverted index, in segments small enough that a changed file costs the same in any size of repository."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from serve_app.code.files import CodeFile
from serve_app.kit.arrays import Rows
from serve_app.outlining.outline import FEATURE_SHIFT, MAX_ROW, ROW_SHIFT

FULL_ENTRIES = 100_000

Entries = NDArray[np.uint64]


class Arrival(NamedTuple):
    file: CodeFile
    entries: Entries


class Segment:
    """Never changed, so that a search can read it while a write makes its successor."""

    def __init__(self, files: list[CodeFile], entries: Entries) -> None:
        self.files = files
        self._entries = entries
        self.sizes = np.array([len(file.chunks) for file in files], np.int64)
        self.vector_addresses = np.array([file.vectors.ctypes.data for file in files], np.int64)
        self.is_source = np.array([file.is_source for file in files], np.bool_)
        self.chunk_terms = np.concatenate([np.zeros(0, np.uint32), *(file.chunks["terms"] for file in files)])

    def __len__(self) -> int:
        return len(self._entries)

    def without(self, paths: Collection[str]) -> "Segment":
        kept = np.array([file.path not in paths for file in self.files]).repeat(self.sizes)
        rows = rows_of(self._entries)
        moved_up = (~kept).cumsum(dtype=np.uint64) << ROW_SHIFT
        entries = (self._entries - moved_up[rows])[kept[rows]]
        return Segment([file for file in self.files if file.path not in paths], entries)

    def extended(self, arrivals: Sequence[Arrival]) -> "Segment":
        parts, row = [self._entries], len(self.chunk_terms)
        for file, entries in arrivals:
            parts.append(entries + np.uint64(row << ROW_SHIFT))
            row += len(file.chunks)
        merged = np.concatenate(parts)
        merged.sort()
        return Segment([*self.files, *(file for file, _ in arrivals)], merged)

    def find(self, hashes: Entries) -> tuple[Rows, Entries]:
        """How many entries each feature has here, and all of them in that order."""
        least = hashes << FEATURE_SHIFT
        starts = self._entries.searchsorted(least)
        counts = self._entries.searchsorted(least | np.uint64(2**FEATURE_SHIFT - 1), "right") - starts
        places = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        return counts, self._entries[places]


EMPTY = Segment([], np.zeros(0, np.uint64))


def rows_of(entries: Entries) -> Rows:
    return (entries >> ROW_SHIFT & MAX_ROW).view(np.int64)


def revised(segments: Sequence[Segment], removed: set[str], arrivals: Sequence[Arrival]) -> list[Segment]:
    """Arrivals go to the emptiest segment, so that the room which removals leave is used again."""
    result = [
        segment.without(removed) if removed and any(file.path in removed for file in segment.files) else segment
        for segment in segments
    ]
    result = sorted((segment for segment in result if segment.files), key=len, reverse=True)
    if arrivals:
        last = result.pop() if result and len(result[-1]) < FULL_ENTRIES else EMPTY
        result.append(last.extended(arrivals))
    return result
