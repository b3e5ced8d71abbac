"""One bank's index. A row is a passage; most memories have one. `Pool` searches it."""

import sys
from array import array

import numpy as np

from serve_app.encoding.vectors import Passages, Span
from serve_app.filters.fields import FieldIndex
from serve_app.kit.arrays import Packed
from serve_app.memories.records import Memory
from serve_app.search.keywords import KeywordIndex
from serve_app.search.ranking import CONTEXT_WEIGHT, FEEDBACK_WEIGHTS
from serve_app.search.terms import terms_of
from serve_app.search.vector_store import VectorStore

CONTEXT_CHARS = 4000
"""How much of the assistant's turns, on each side, helps to find a memory."""
_RECORD_BYTES = 520
_TRAITS_BYTES = 200


class SearchIndex:
    def __init__(self, user_id: str, vectors: VectorStore) -> None:
        self.user_id = user_id
        self.vectors = vectors
        self.keywords = KeywordIndex()
        self.fields = FieldIndex(user_id)
        """Files each memory under its first row."""
        self.first_row_of = array("I")
        self.weights = array("f")
        """What each row's score is multiplied by; 0 for a free row."""
        self.free_rows: list[int] = []
        self.vector_sum = np.zeros(vectors.dimension)
        self._split: dict[str, dict[int, Span]] = {}
        """The rows and spans of each memory that has several passages."""
        self._context_rows: dict[str, int] = {}
        self._record_bytes = self.vector_sum.nbytes

    def __len__(self) -> int:
        return len(self.fields.rows_by_id)

    @property
    def ram_bytes(self) -> int:
        return self._record_bytes + self.keywords.ram_bytes + self.fields.ram_bytes + self.vectors.ram_bytes

    def get(self, memory_id: str) -> Memory | None:
        row = self.fields.rows_by_id.get(memory_id)
        return None if row is None else self.fields.memories[row]

    def passage_at(self, row: int) -> tuple[Memory, Span]:
        memory = self.fields.memories[self.first_row_of[row]]
        assert memory
        spans = self._split.get(memory.id)
        return memory, (spans.get(row) or next(iter(spans.values()))) if spans else (0, len(memory.text))

    def vectors_of(self, memory: Memory) -> Packed:
        return np.stack([self.vectors.get(row) for row in self._spans_of(memory)])

    def add(self, memory: Memory, passages: Passages) -> None:
        rows: list[int] = []
        for (start, end), vector in zip(passages.spans, passages.vectors, strict=True):
            rows.append(self._fill_row(rows[0] if rows else None, vector, memory.text[start:end]))
            self.vector_sum += vector
        if len(rows) > 1:
            self._split[memory.id] = dict(zip(rows, passages.spans, strict=True))
        self._file(rows[0], memory)

    def edit(self, memory: Memory) -> None:
        """Replace a record whose text is unchanged."""
        row = self.fields.rows_by_id[memory.id]
        self._unfile(row)
        self._file(row, memory)

    def remove(self, memory_id: str) -> None:
        first = self.fields.rows_by_id[memory_id]
        memory = self._unfile(first)
        for row, (start, end) in (self._split.pop(memory_id, None) or {first: (0, len(memory.text))}).items():
            self.vector_sum -= self.vectors.get(row)
            self.vectors.put(row, np.zeros(self.vectors.dimension, np.int16))
            self._free_row(row, memory.text[start:end])

    def _spans_of(self, memory: Memory) -> dict[int, Span]:
        return self._split.get(memory.id) or {self.fields.rows_by_id[memory.id]: (0, len(memory.text))}

    def _fill_row(self, first: int | None, vector: Packed, text: str) -> int:
        if not self.free_rows:
            self.free_rows.append(len(self.weights))
            self.fields.memories.append(None)
            self.first_row_of.append(0)
            self.weights.append(0)
        row = self.free_rows.pop()
        self.first_row_of[row] = row if first is None else first
        self.vectors.put(row, vector)
        self.keywords.add(row, terms_of(text))
        return row

    def _free_row(self, row: int, text: str) -> None:
        self.weights[row] = 0
        self.keywords.remove(row, terms_of(text))
        self.free_rows.append(row)

    def _file(self, first: int, memory: Memory) -> None:
        self.fields.add(first, memory)
        weight = FEEDBACK_WEIGHTS[memory.traits.feedback]
        for row in self._spans_of(memory):
            self.weights[row] = weight
        if context := _context_of(memory):
            # Its keywords alone, since an assistant's turn can take many times longer to encode than the memory.
            row = self._fill_row(first, np.zeros(self.vectors.dimension, np.int16), context)
            self._context_rows[memory.id], self.weights[row] = row, weight * CONTEXT_WEIGHT
        self._record_bytes += _bytes_of(memory)

    def _unfile(self, first: int) -> Memory:
        memory = self.fields.remove(first)
        if memory.id in self._context_rows:
            self._free_row(self._context_rows.pop(memory.id), _context_of(memory))
        self._record_bytes -= _bytes_of(memory)
        return memory


def _context_of(memory: Memory) -> str:
    before, after = memory.traits.before, memory.traits.after
    return "\n".join(before)[-CONTEXT_CHARS:] + "\n" + "\n".join(after)[:CONTEXT_CHARS] if before or after else ""


def _bytes_of(memory: Memory) -> int:
    traits = _TRAITS_BYTES if memory.traits.role or memory.traits.categories else 0
    return _RECORD_BYTES + traits + sys.getsizeof(memory.text) + sys.getsizeof(memory.metadata_json)
