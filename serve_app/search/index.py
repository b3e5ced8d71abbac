"""One bank's index. A row is a passage; most memories have one. `Pool` searches it."""

import sys
from array import array

import numpy as np

from serve_app.encoding.vectors import Passages, Span
from serve_app.filters.fields import FieldIndex
from serve_app.kit.arrays import Packed
from serve_app.language.terms import terms_of
from serve_app.memories.records import Memory
from serve_app.ranking.cues import ASIDE, COLUMNS, FLAGS, HEAD, IS_ASIDE, code_of, cues_of, speaker_of
from serve_app.ranking.threads import TURN_BYTES, Threads, session_of
from serve_app.search.keywords import KeywordIndex
from serve_app.search.vector_store import VectorStore

ASIDE_CHARS = 4000
"""How much of the assistant's turns, on each side, helps to find a memory."""
_RECORD_BYTES = 520
_ROW_BYTES = 100
_TRAITS_BYTES = 200
_NO_CUES = array("i", [0] * COLUMNS)


class SearchIndex:
    def __init__(self, user_id: str, vectors: VectorStore) -> None:
        self.user_id = user_id
        self.vectors = vectors
        self.keywords = KeywordIndex()
        self.fields = FieldIndex(user_id)
        """Files each memory under its first row."""
        self.table = array("i")
        """Each row's cues."""
        self.threads = Threads(self.table)
        self.words: list[bytes] = []
        self.alive = bytearray()
        self.vector_sum = np.zeros(vectors.dimension)
        self._free_rows: list[int] = []
        self._split: dict[str, dict[int, Span]] = {}
        """The rows and spans of each memory that has several passages."""
        self._bytes = self.vector_sum.nbytes

    def __len__(self) -> int:
        return len(self.fields.rows_by_id)

    @property
    def ram_bytes(self) -> int:
        return self._bytes + self.keywords.ram_bytes + self.fields.ram_bytes + self.vectors.ram_bytes

    def get(self, memory_id: str) -> Memory | None:
        row = self.fields.rows_by_id.get(memory_id)
        return None if row is None else self.fields.memories[row]

    def passage_at(self, row: int) -> tuple[Memory, Span]:
        memory = self.fields.memories[row] or self.fields.memories[row + self.table[row * COLUMNS + HEAD]]
        assert memory
        return memory, self._split[memory.id][row] if memory.id in self._split else (0, len(memory.text))

    def vectors_of(self, memory: Memory) -> Packed:
        return np.stack([self.vectors.get(row) for row in self._spans_of(memory)])

    def add(self, memory: Memory, passages: Passages) -> None:
        rows, all_words = [], passages.words or [b""] * len(passages.spans)
        for (start, end), vector, words in zip(passages.spans, passages.vectors, all_words, strict=True):
            rows.append(self._fill_row(vector, words, memory.text[start:end]))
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

    def _fill_row(self, vector: Packed, words: bytes, text: str) -> int:
        if not self._free_rows:
            self._free_rows.append(len(self.alive))
            self.fields.memories.append(None)
            self.table += _NO_CUES
            self.words.append(b"")
            self.alive.append(0)
        row = self._free_rows.pop()
        self.alive[row], self.words[row] = 1, words
        self._bytes += _ROW_BYTES + len(words)
        self.vectors.put(row, vector)
        self.keywords.add(row, terms_of(text))
        return row

    def _free_row(self, row: int, text: str) -> None:
        self._bytes -= _ROW_BYTES + len(self.words[row])
        self.alive[row], self.words[row] = 0, b""
        self.table[row * COLUMNS : (row + 1) * COLUMNS] = _NO_CUES
        self.keywords.remove(row, terms_of(text))
        self._free_rows.append(row)

    def _file(self, first: int, memory: Memory) -> None:
        self.fields.add(first, memory)
        speaker = speaker_of(memory)
        session = code_of((self.user_id, session_of(memory))) if speaker else 0
        for row, (start, end) in self._spans_of(memory).items():
            cues = cues_of(memory, memory.text[start:end], speaker, session)
            cues[HEAD] = first - row
            self.table[row * COLUMNS : (row + 1) * COLUMNS] = array("i", cues)
        if speaker:
            self.threads.add(first, memory, speaker)
        if text := _aside_of(memory):
            # Its keywords alone, since an assistant's turn can take many times longer to encode than the memory.
            row = self._fill_row(np.zeros(self.vectors.dimension, np.int16), b"", text)
            self.table[row * COLUMNS + HEAD], self.table[row * COLUMNS + FLAGS] = first - row, IS_ASIDE
            self.table[first * COLUMNS + ASIDE] = row - first
        self._bytes += _bytes_of(memory) + TURN_BYTES * bool(speaker)

    def _unfile(self, first: int) -> Memory:
        memory = self.fields.remove(first)
        if speaker := speaker_of(memory):
            self.threads.remove(first, memory, speaker)
        if distance := self.table[first * COLUMNS + ASIDE]:
            self._free_row(first + distance, _aside_of(memory))
        self._bytes -= _bytes_of(memory) + TURN_BYTES * bool(speaker)
        return memory


def _aside_of(memory: Memory) -> str:
    before, after = memory.traits.before, memory.traits.after
    return "\n".join(before)[-ASIDE_CHARS:] + "\n" + "\n".join(after)[:ASIDE_CHARS] if before or after else ""


def _bytes_of(memory: Memory) -> int:
    traits = _TRAITS_BYTES if memory.traits.role or memory.traits.categories else 0
    return _RECORD_BYTES + traits + sys.getsizeof(memory.text) + sys.getsizeof(memory.metadata_json)
