"""Cuts files into chunks and finds their features. It runs in the Encoder, where it holds up no query."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from functools import cache
from itertools import chain, pairwise

import numpy as np

from serve_app.language.terms import terms_of
from serve_app.outlining import features
from serve_app.outlining.features import hashed
from serve_app.outlining.outline import CHUNK, FEATURE_SHIFT, MAX_COUNT, ROW_SHIFT, Outline, SourceFile, hash_of
from serve_app.outlining.symbols import Mark, marks_of

MAX_CHUNK_BYTES = 3000

_BREAKS = (b"\n\n", b"\n", b" ")
_WORDY = re.compile(rb"[\w\x80-\xff]")
_LONE_RETURN = re.compile("\r\n?")


class Outliner:
    """For one parcel of files, so that the words which it remembers go when that is done."""

    def __init__(self, salt: bytes) -> None:
        self._salt = salt
        self._hashes_of = cache(lambda word: tuple(map(hashed, terms_of(word))))

    def outline(self, file: SourceFile) -> Outline:
        source = _LONE_RETURN.sub("\n", file.content.removeprefix("\ufeff")).encode()
        symbols, chunks, found = [], [], []
        line, counted = 1, 0
        # A file with no words has one empty chunk, by which its path is found.
        for (start, symbol, defines), end in list(_pieces(source, marks_of(file.path, source))) or [(Mark(0, ""), 0)]:
            code = source[start:end].decode(errors="ignore")
            terms = list(chain.from_iterable(map(self._hashes_of, features.WORD.findall(code))))
            others = [*features.literal_phrases(code), *map(features.symbol_term, features.terms_in(symbol))]
            if defines:
                names = symbol.split(".")
                others += {features.definition(names[-1]), features.definition(".".join(names[-2:]))}
            line, counted = line + source.count(b"\n", counted, start), start
            symbols.append(symbol)
            chunks.append((start, end, line, line + code.count("\n"), len(terms), self._key(symbol, code)))
            found.append([*terms, *map(hashed, others)])
        found[0] += map(hashed, features.path_features(file.path))
        packed = np.array(chunks, CHUNK).tobytes()
        return Outline(file.path, hash_of(file.content), zlib.compress(source, 1), symbols, packed, _entries(found))

    def _key(self, symbol: str, code: str) -> int:
        digest = hashlib.blake2b(features.gist_of(symbol, code).encode(), key=self._salt, digest_size=8).digest()
        return int.from_bytes(digest, signed=True)


def _pieces(source: bytes, marks: list[Mark]) -> Iterator[tuple[Mark, int]]:
    """Each chunk's start and end. Together they hold every word, once."""
    for (start, symbol, defines), (stop, _, _) in pairwise([Mark(0, ""), *marks, Mark(len(source), "")]):
        while start < stop:
            end = stop if stop - start <= MAX_CHUNK_BYTES else _cut(source, start)
            if _WORDY.search(piece := source[start:end]):
                first = end - len(piece.lstrip())
                # With its indentation, so that a snippet's lines are aligned.
                margin = source[max(0, first - 80) : first].rpartition(b"\n")[2]
                yield Mark(first - len(margin) * margin.isspace(), symbol, defines), start + len(piece.rstrip())
                defines = False
            start = end


def _cut(source: bytes, start: int) -> int:
    limit = start + MAX_CHUNK_BYTES
    for gap in _BREAKS:
        if (place := source.rfind(gap, start + MAX_CHUNK_BYTES // 2, limit)) >= 0:
            return place + len(gap)
    while source[limit] & 0xC0 == 0x80:
        limit -= 1
    return limit


def _entries(found: list[list[int]]) -> bytes:
    hashes = np.fromiter(chain.from_iterable(found), np.uint64)
    rows = np.arange(len(found), dtype=np.uint64).repeat(list(map(len, found)))
    entries, counts = np.unique(hashes << FEATURE_SHIFT | rows << ROW_SHIFT, return_counts=True)
    entries |= counts.clip(max=MAX_COUNT).astype(np.uint64)
    return bytes(entries.astype("<u8").data)
