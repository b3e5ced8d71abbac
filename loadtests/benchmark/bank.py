"""The rows of one bank with their stored vectors, which every system is seeded from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from loadtests.benchmark.rows import TOP_K, Row
from loadtests.seeding import Seed
from serve_app.encoding.vectors import Passages
from serve_app.kit.arrays import Floats
from serve_app.kit.times import parse_period

PART_ROWS = 2000
MAX_HALF_CHARS = 60


class Part(NamedTuple):
    rows: list[Row]
    vectors: Floats
    words: list[bytes]

    def seeds(self) -> Iterator[Seed]:
        for row, vector, words in zip(*self, strict=True):
            said_us = row.timestamp and parse_period(row.timestamp)[0]
            yield Seed(row.text, row.metadata, vector, words, run_id=row.run_id, said_us=said_us)


def unit(vectors: np.ndarray) -> Floats:
    vectors = vectors.astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Bank:
    """Past the encoded rows, each row joins two short sentences of those, and blends their vectors."""

    def __init__(self, size: int, rows: list[Row], encoded: list[Passages]) -> None:
        self.size, self._rows = size, rows
        self._vectors = unit(np.array([each.vectors[0] for each in encoded]))
        self._words = [each.words[0] for each in encoded]
        self.dimension = self._vectors.shape[1]
        halves = np.array([row.number for row in rows if not row.run_id and len(row.text) <= MAX_HALF_CHARS], int)
        # One order of each pair only, since the other has the same vector.
        first, second = np.triu_indices(len(halves), 1)
        chosen = np.random.default_rng(0).choice(len(first), size - len(rows), replace=False)
        self._pairs = np.stack([halves[first[chosen]], halves[second[chosen]]], axis=1)

    def parts(self, most_rows: int = PART_ROWS) -> Iterator[Part]:
        rows, words = self._rows, self._words
        for start in range(0, len(rows), most_rows):
            part = slice(start, start + most_rows)
            yield Part(rows[part], self._vectors[part], words[part])
        for start in range(0, len(self._pairs), most_rows):
            pairs = self._pairs[start : start + most_rows]
            texts = (f"{rows[first].text} {rows[second].text}" for first, second in pairs)
            yield Part(
                [Row(number, text) for number, text in enumerate(texts, len(rows) + start)],
                unit(self._vectors[pairs].sum(axis=1)),
                [words[first] + words[second] for first, second in pairs],
            )

    def nearest(self, queries: Floats) -> list[list[int]]:
        """Exact search."""
        cosines = np.concatenate([queries @ part.vectors.T for part in self.parts()], axis=1)
        return [np.argpartition(-each, TOP_K - 1)[:TOP_K].tolist() for each in cosines]
