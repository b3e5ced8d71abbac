"""One bank's index. A row is a passage; most memories have one. `Pool` searches it."""

import struct
from array import array
from collections.abc import Sequence

import numpy as np

from serve_app.encoding.vectors import Passages
from serve_app.filters.fields import FieldIndex
from serve_app.kit.arrays import Packed
from serve_app.kit.gaps import Gaps
from serve_app.language.readings import Bag, Reading, Span, bag_of, readings_of
from serve_app.language.terms import terms_of
from serve_app.ranking.cues import ASIDE, COLUMNS, DAY, FLAGS, HEAD, IS_ASIDE, Speaker, code_of, cues_of, speaker_of
from serve_app.ranking.threads import TURN_BYTES, Threads, session_of
from serve_app.records.memory import Memory
from serve_app.search.keywords import KeywordIndex
from serve_app.search.vector_store import VectorStore

ASIDE_CHARS = 4000
"""How much of the assistant's turns, on each side, helps to find a memory."""
_RECORD_BYTES = 520
_ROW_BYTES = 160
_TRAITS_BYTES = 200
_NO_CUES = array("i", [0] * COLUMNS)
_CUES = struct.Struct(f"{COLUMNS}i")
_write_cues = _CUES.pack_into


class SearchIndex:
    def __init__(self, user_id: str, vectors: VectorStore) -> None:
        self.user_id = user_id
        self.vectors = vectors
        self.keywords = KeywordIndex()
        self.fields = FieldIndex(user_id)
        """Files each memory under its first row."""
        self.table = array("i")
        """Each row's cues."""
        self.days = array("i")
        """That column of the table again, since a query with a date reads all of it."""
        self.threads = Threads(self.table)
        self.words: list[bytes] = []
        self.alive = bytearray()
        self.follows = bytearray()
        """Whether a row is not its memory's first."""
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

    def add(self, encoded: Sequence[tuple[Memory, Passages]]) -> None:
        """Many at once take far less time each."""
        readings = [passages.readings_of(memory.text) for memory, passages in encoded]
        vectors = np.concatenate([passages.vectors for _, passages in encoded])
        words = [bits for _, passages in encoded for bits in passages.words or [b""] * len(passages.spans)]
        rows = self._fill_rows(vectors, words, [reading.bag for each in readings for reading in each])
        self.vector_sum += vectors.sum(axis=0, dtype=np.int32)
        filings, start = [], 0
        for (memory, passages), each in zip(encoded, readings, strict=True):
            own, start = rows[start : start + len(each)], start + len(each)
            if len(own) > 1:
                self._split[memory.id] = dict(zip(own, passages.spans, strict=True))
            filings.append((memory, own, each))
        self.fields.add([(own[0], memory) for memory, own, _ in filings])
        self._file(filings)

    def edit(self, memory: Memory) -> None:
        """Replace a record whose text is unchanged."""
        spans, first = self._spans_of(memory), self.fields.rows_by_id[memory.id]
        self._unfile(first, None)
        self.fields.replace(first, memory)
        self._file([(memory, list(spans), readings_of(memory.text, list(spans.values())))])

    def remove(self, *memory_ids: str, gaps: Gaps | None = None) -> None:
        """With `gaps`, the index may not be searched or added to until they are closed."""
        firsts = [self.fields.rows_by_id[memory_id] for memory_id in memory_ids]
        rows: list[int] = []
        for memory_id, first in zip(memory_ids, firsts, strict=True):
            self._unfile(first, gaps)
            rows += self._split.pop(memory_id) if memory_id in self._split else [first]
        self.fields.remove(*firsts, gaps=gaps)
        for row in rows:
            self.vector_sum -= self.vectors.get(row)
            self._free_row(row, gaps)
        self.vectors.put(sorted(rows), self._no_vectors(len(rows)))

    def _spans_of(self, memory: Memory) -> dict[int, Span]:
        return self._split.get(memory.id) or {self.fields.rows_by_id[memory.id]: (0, len(memory.text))}

    def _no_vectors(self, count: int) -> Packed:
        return np.zeros((count, self.vectors.dimension), np.int16)

    def _fill_rows(self, vectors: Packed, words: list[bytes], bags: list[Bag]) -> list[int]:
        rows = sorted(self._free_rows[-len(bags) :])
        del self._free_rows[-len(bags) :]
        for row, bits in zip(rows, words, strict=False):
            self.alive[row], self.words[row] = 1, bits
        reused, more = len(rows), len(bags) - len(rows)
        rows += range(len(self.alive), len(self.alive) + more)
        self.fields.memories += [None] * more
        self.table += _NO_CUES * more
        self.words += words[reused:]
        self.alive += b"\1" * more
        self.follows += bytes(more)
        self.days += array("i", [0]) * more
        self._bytes += _ROW_BYTES * len(rows) + sum(map(len, words))
        self.vectors.put(rows, vectors)
        self.keywords.add(rows, bags)
        return rows

    def _free_row(self, row: int, gaps: Gaps | None) -> None:
        self._bytes -= _ROW_BYTES + len(self.words[row])
        self.alive[row], self.follows[row], self.days[row], self.words[row] = 0, 0, 0, b""
        self.table[row * COLUMNS : (row + 1) * COLUMNS] = _NO_CUES
        self.keywords.remove(row, gaps)
        self._free_rows.append(row)

    def _file(self, filings: list[tuple[Memory, list[int], list[Reading]]]) -> None:
        for memory, rows, readings in filings:
            first, speaker, session = rows[0], speaker_of(memory, readings[0]), session_of(memory)
            session_code = code_of((self.user_id, session)) if speaker else 0
            for row, reading in zip(rows, readings):  # noqa: B905
                _write_cues(self.table, row * _CUES.size, *cues_of(memory, reading, first - row, speaker, session_code))
                self.follows[row], self.days[row] = row != first, self.table[row * COLUMNS + DAY]
            if speaker:
                self.threads.add(first, memory, speaker, session)
            if memory.traits.before or memory.traits.after:
                # Its keywords alone, since an assistant's turn can take many times longer to encode than the memory.
                [row] = self._fill_rows(self._no_vectors(1), [b""], [bag_of(terms_of(_aside_of(memory)))])
                self.table[row * COLUMNS + HEAD], self.table[row * COLUMNS + FLAGS] = first - row, IS_ASIDE
                self.table[first * COLUMNS + ASIDE] = row - first
                self.follows[row] = 1
            self._bytes += _bytes_of(memory, speaker)

    def _unfile(self, first: int, gaps: Gaps | None) -> None:
        memory = self.fields.memories[first]
        assert memory
        if speaker := self.threads.speakers.get(first):
            self.threads.remove(first, memory)
        if distance := self.table[first * COLUMNS + ASIDE]:
            self._free_row(first + distance, gaps)
        self._bytes -= _bytes_of(memory, speaker)


def _aside_of(memory: Memory) -> str:
    return "\n".join(memory.traits.before)[-ASIDE_CHARS:] + "\n" + "\n".join(memory.traits.after)[:ASIDE_CHARS]


def _bytes_of(memory: Memory, speaker: Speaker | None) -> int:
    traits = _TRAITS_BYTES if memory.traits.role or memory.traits.categories else 0
    texts = memory.text.__sizeof__() + memory.metadata_json.__sizeof__()
    return _RECORD_BYTES + traits + texts + (TURN_BYTES if speaker else 0)
