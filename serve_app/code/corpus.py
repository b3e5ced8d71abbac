"""One version of a repository, with its files and chunks numbered, as searches read it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from heapq import nsmallest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from serve_app.code.segments import Segment, rows_of
from serve_app.kit.arrays import PACKED_ONE, Floats, Mask, Rows
from serve_app.outlining.features import hashed
from serve_app.outlining.outline import MAX_COUNT
from serve_app.search.products import scan_blocks

Scores = NDArray[np.float64]


class Matches(NamedTuple):
    """Which of the features asked for each holder has, and how often. A holder is a chunk or a file."""

    features: Rows
    holders: Rows
    counts: Scores

    def where(self, kept: Mask) -> "Matches":
        return Matches(self.features[kept], self.holders[kept], self.counts[kept])

    def holders_per_feature(self, features: int) -> Rows:
        return np.bincount(self.features, minlength=features)

    def totals(self, worth: Scores, holders: int) -> Scores:
        """For each holder, the worth of the features that it has."""
        return np.bincount(self.holders, worth[self.features], holders).astype(np.float64, copy=False)


class Corpus:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self.files = [file for segment in segments for file in segment.files]
        sizes = np.concatenate([segment.sizes for segment in segments])
        self.is_source = np.concatenate([segment.is_source for segment in segments])
        self.first_chunks = np.concatenate([[0], sizes.cumsum()])
        self.file_of = np.arange(len(sizes)).repeat(sizes)
        self.chunk_terms = np.concatenate([segment.chunk_terms for segment in segments]).astype(np.float64)
        self.file_terms = np.add.reduceat(self.chunk_terms, self.first_chunks[:-1])

    def in_chunks(self, features: Iterable[str]) -> Matches:
        hashes = np.array(list(map(hashed, features)), np.uint64)
        numbers, parts, offset = np.arange(len(hashes)), [], 0
        for segment in self._segments:
            counts, entries = segment.find(hashes)
            parts.append((numbers.repeat(counts), rows_of(entries) + offset, (entries & MAX_COUNT).astype(np.float64)))
            offset += len(segment.chunk_terms)
        return Matches(*map(np.concatenate, zip(*parts, strict=True)))

    def by_file(self, matches: Matches) -> Matches:
        """A file's matches of one feature are next to each other."""
        files = self.file_of[matches.holders]
        firsts = np.flatnonzero(np.diff(files, prepend=-1) | np.diff(matches.features, prepend=-1))
        return Matches(matches.features[firsts], files[firsts], np.add.reduceat(matches.counts, firsts))

    def in_files(self, features: Iterable[str]) -> Matches:
        return self.by_file(self.in_chunks(features))

    def files_with(self, features: Collection[str]) -> dict[str, list[int]]:
        asked, holders = list(features), dict[str, list[int]]()
        found = self.in_files(asked)
        for feature, file in zip(found.features.tolist(), found.holders.tolist(), strict=True):
            holders.setdefault(asked[feature], []).append(file)
        return holders

    def chunks_of(self, file: int) -> slice:
        return slice(self.first_chunks[file], self.first_chunks[file + 1])

    def best_per_file(self, chunk_scores: Scores) -> Scores:
        return np.maximum.reduceat(chunk_scores, self.first_chunks[:-1])

    def best_chunks(self, scores: Scores, count: int) -> list[int]:
        return _best(scores, count, lambda row: self.files[self.file_of[row]].path)

    def best_files(self, scores: Scores, count: int) -> list[int]:
        return _best(scores, count, lambda file: self.files[file].path)

    def cosines(self, query: Floats) -> Scores:
        """For each chunk. It is 0 for one whose vector is yet to be made."""
        parts = [scan_blocks(segment.vector_addresses, segment.sizes, query) for segment in self._segments]
        return np.concatenate(parts) / PACKED_ONE


def rarity(holders: Rows, among: int) -> Scores:
    rare: Scores = np.log1p((among - holders + 0.5) / (holders + 0.5))
    return rare


def bm25(matches: Matches, weights: Scores, lengths: Scores, k1: float = 1.2, b: float = 0.75) -> Scores:
    """For each holder. `weights` says how much each feature counts, before its rarity."""
    worth = weights * rarity(matches.holders_per_feature(len(weights)), len(lengths))
    damping = k1 * (1 - b + b * lengths / max(lengths.mean(), 1))
    gains = worth[matches.features] * matches.counts / (matches.counts + damping[matches.holders])
    return np.bincount(matches.holders, gains, len(lengths)).astype(np.float64, copy=False)


def _best(scores: Scores, count: int, path_of: Callable[[int], str]) -> list[int]:
    """Of those above 0, best first. Equals go by path, so that the order of indexing does not show."""
    least = np.partition(scores, -count)[-count] if count < len(scores) else 0
    places: list[int] = np.flatnonzero((scores >= least) & (scores > 0)).tolist()
    return nsmallest(count, places, lambda place: (-scores[place], path_of(place), place))
