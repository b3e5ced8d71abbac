"""One bank's search index. A row is a passage; most memories have one."""

import sys
from typing import NamedTuple

import numpy as np

from serve_app.encoding.vectors import Passages, Span
from serve_app.filters.evaluator import FieldIndex
from serve_app.filters.grammar import Filter
from serve_app.kit.arrays import Floats, Mask, Rows, with_room
from serve_app.memories.records import Hit, Memory
from serve_app.search.keywords import KeywordIndex, KeywordMatch
from serve_app.search.ranking import focus, fuse
from serve_app.search.terms import terms_of
from serve_app.search.vector_store import Probe, VectorStore

SHORTLIST_ROWS = 128
"""Rows that meaning and keywords each propose. Fixed, so that the order does not depend on `top_k`."""
_RECORD_BYTES = 520


class Question(NamedTuple):
    vector: Floats
    terms: list[str]
    allowed: Mask | None
    top_k: int


class SearchIndex:
    def __init__(self, user_id: str, vectors: VectorStore) -> None:
        self.vectors = vectors
        self._keywords = KeywordIndex()
        self._memories: list[Memory | None] = []
        self._first_rows: dict[str, int] = {}
        self._fields = FieldIndex(user_id, self._memories, self._first_rows)
        self._first_row_of: Rows = np.zeros(0, np.int64)
        self._alive: Mask = np.zeros(0, np.bool_)
        self._free_rows: list[int] = []
        self._split: dict[str, dict[int, Span]] = {}
        """The rows and spans of each memory that has several passages."""
        self._vector_sum = np.zeros(vectors.dimension)
        self._record_bytes = self._vector_sum.nbytes

    def __len__(self) -> int:
        return len(self._first_rows)

    @property
    def ram_bytes(self) -> int:
        return self._record_bytes + self._keywords.ram_bytes + self._fields.ram_bytes + self.vectors.ram_bytes

    def get(self, memory_id: str) -> Memory | None:
        row = self._first_rows.get(memory_id)
        return None if row is None else self._memories[row]

    def add(self, memory: Memory, passages: Passages) -> None:
        rows = [self._take_row() for _ in passages.spans]
        for row, (start, end), vector in zip(rows, passages.spans, passages.vectors, strict=True):
            self._alive[row] = True
            self._first_row_of[row] = rows[0]
            self.vectors.put(row, vector)
            self._vector_sum += vector
            self._keywords.add(row, terms_of(memory.text[start:end]))
        if len(rows) > 1:
            self._split[memory.id] = dict(zip(rows, passages.spans, strict=True))
        self._file(rows[0], memory)

    def edit(self, memory: Memory) -> None:
        """Replace a record whose text is unchanged."""
        row = self._first_rows[memory.id]
        self._unfile(row)
        self._file(row, memory)

    def remove(self, memory_id: str) -> None:
        first = self._first_rows[memory_id]
        text = self._unfile(first).text
        for row, (start, end) in (self._split.pop(memory_id, None) or {first: (0, len(text))}).items():
            self._alive[row] = False
            self._vector_sum -= self.vectors.get(row)
            self.vectors.put(row, np.zeros(self.vectors.dimension, np.int16))
            self._keywords.remove(row, terms_of(text[start:end]))
            self._free_rows.append(row)

    async def allowed_rows(self, condition: Filter | None) -> Mask | None:
        """`None` stands for all rows. The index must not change until the mask has been used."""
        count = len(self._memories)
        if condition is None:
            return self._alive[:count] if self._free_rows else None
        selected = await self._fields.select(condition)
        return (selected[self._first_row_of[:count]] if self._split else selected) & self._alive[:count]

    def search(self, questions: list[Question], depth: int = SHORTLIST_ROWS) -> list[list[Hit]]:
        if not self._first_rows:
            return [[] for _ in questions]
        matches = [self._keywords.match(question.terms) for question in questions]
        passages = len(self._memories) - len(self._free_rows)
        probes = [
            Probe(focus(vector, self._vector_sum, passages), allowed, match.shortlist(allowed, depth))
            for (vector, _, allowed, _), match in zip(questions, matches, strict=True)
        ]
        answers = []
        for question, match, found in zip(questions, matches, self.vectors.nearest(probes, depth), strict=True):
            hits = self._rank(match, *found, question.top_k)
            if len(hits) < question.top_k and depth <= len(found[0]) and depth < len(self._memories):
                # The passages of a few long memories filled the shortlist.
                [hits] = self.search([question], depth * 4)
            answers.append(hits)
        return answers

    def _rank(self, match: KeywordMatch, rows: Rows, cosines: Floats, top_k: int) -> list[Hit]:
        # Binary searches for ascending rows stay in the processor's cache.
        ascending = rows.argsort()
        rows = rows.take(ascending)
        scores = fuse(cosines.take(ascending), match.scores(rows)).round(6)
        order = (-scores).argsort()
        hits: dict[str, Hit] = {}
        floor = -1.0
        for row, score in zip(rows[order].tolist(), scores[order].tolist(), strict=True):
            if score < floor:
                break
            memory = self._memories[row] or self._memories[self._first_row_of[row]]
            assert memory
            if memory.id not in hits:
                spans = self._split.get(memory.id)
                hits[memory.id] = Hit(memory, score, spans[row] if spans else (0, len(memory.text)))
                if len(hits) == top_k:
                    floor = score
        # Among equal scores, the latest statement comes first.
        return sorted(hits.values(), key=lambda hit: (-hit.score, -hit.memory.stated_us))[:top_k]

    def _take_row(self) -> int:
        if self._free_rows:
            return self._free_rows.pop()
        self._memories.append(None)
        self._alive = with_room(self._alive, len(self._memories))
        self._first_row_of = with_room(self._first_row_of, len(self._memories))
        return len(self._memories) - 1

    def _file(self, row: int, memory: Memory) -> None:
        self._memories[row] = memory
        self._first_rows[memory.id] = row
        self._fields.add(row, memory)
        self._record_bytes += _bytes_of(memory)

    def _unfile(self, row: int) -> Memory:
        memory, self._memories[row] = self._memories[row], None
        assert memory
        del self._first_rows[memory.id]
        self._fields.remove(row, memory)
        self._record_bytes -= _bytes_of(memory)
        return memory


def _bytes_of(memory: Memory) -> int:
    return _RECORD_BYTES + sys.getsizeof(memory.text) + sys.getsizeof(memory.metadata_json)
