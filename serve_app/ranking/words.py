"""Late interaction: how near each of the query's words comes to some word of a memory, at one bit a dimension."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats, Mask, Rows
from serve_app.kit.compiled import compiled, reads, writes
from serve_app.ranking.cues import NEXT, PREVIOUS
from serve_app.ranking.matching import TABLE, Table, beside
from serve_app.ranking.weights import (
    KEYWORDS,
    MEANING,
    NEW_WORDS,
    SESSION_MEANING,
    WORDS,
    WORDS_BEFORE,
    WORDS_NEARBY,
)

Bits = NDArray[np.uint64]
UNRELATED = 0.3
"""About how near a word comes to the nearest in a memory that has nothing to do with it."""
KEYWORD_NEARNESS = 0.6
ALONE_DISCOUNT = 0.15
"""With no turn beside it, a memory goes half by its words and half by its cosine, less this."""
TURNS_BACK, FADE_BACK = 5, 0.03
TURNS_ON, FADE_ON = 2, 0.1
# A window is a memory, then the turns back from it, then those on from it.
_FADES = np.concatenate([FADE_BACK * np.arange(TURNS_BACK + 1), FADE_ON * np.arange(1, TURNS_ON + 1)])
_WINDOW = len(_FADES)


@intrinsic  # type: ignore[untyped-decorator]
def _count_ones(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, code, _, given: code.ctpop(given[0])


@compiled(TABLE, reads("boolean"), reads("int64"))
def windows_of(table: Table, allowed: Mask, rows: Rows) -> tuple[Rows, Rows]:
    """The distinct rows whose words are wanted; and for each of `rows`, the places there of its window, or -1."""
    wanted, windows, size = np.empty(_WINDOW * len(rows), np.int64), np.full((len(rows), _WINDOW), -1), 0
    seen = np.full(2 * len(wanted) + 1, -1)
    for place, row in enumerate(rows):
        other = int(row)
        for side in range(_WINDOW):
            if side:
                other = beside(
                    table, allowed, row if side == TURNS_BACK + 1 else other, NEXT if side > TURNS_BACK else PREVIOUS
                )
            if other >= 0:
                slot = other % len(seen)
                while seen[slot] >= 0 and wanted[seen[slot]] != other:
                    slot = (slot + 1) % len(seen)
                if seen[slot] < 0:
                    seen[slot], wanted[size], size = size, other, size + 1
                windows[place, side] = seen[slot]
    return wanted[:size], windows


@compiled(reads("uint64", 2), reads("uint64"), reads("int64"))
def nearest_words(query: Bits, words: Bits, byte_counts: Rows) -> Floats:
    """For each memory and query word. Only the dimensions in which the query word is strong are compared."""
    width, start = query.shape[1] // 2, 0
    nearness = np.full((len(byte_counts), len(query)), np.nan, np.float32)
    for memory, byte_count in enumerate(byte_counts):
        end = start + byte_count // 8
        for word in range(len(query) if byte_count else 0):
            signs, strong, compared, fewest = query[word, :width], query[word, width:], 1, 64 * width
            for part in range(width):
                compared += _count_ones(strong[part])
            for first in range(start, end, width):
                differing = 0
                for part in range(width):
                    differing += _count_ones((words[first + part] ^ signs[part]) & strong[part])
                fewest = min(fewest, differing)
            nearness[memory, word] = 1 - 2 * fewest / compared - UNRELATED
        start = end
    return nearness


@compiled(writes("float32", 2), reads("int64"), reads("int64", 2), reads("float32", 2))
def add_words(signals: Floats, places: Rows, windows: Rows, nearness: Floats) -> None:
    """The rows that were not looked at get the least of those that were, and so stay behind them."""
    looked_at, words = np.zeros((len(places), 4), np.float32), nearness.shape[1]
    for number, place in enumerate(places):
        for word in range(max(words, 1)):
            own = nearness[windows[number, 0], word] if words else np.nan
            if np.isnan(own):
                # The model could read none of the words, or their bits are still to be made.
                own = max(signals[place, MEANING], KEYWORD_NEARNESS * min(signals[place, KEYWORDS], 1))
            with_before = nearby = own
            if windows[number, 1] < 0 and windows[number, TURNS_BACK + 1] < 0:
                with_before = nearby = own = (own + signals[place, SESSION_MEANING] - ALONE_DISCOUNT) / 2
            earlier = 0.0
            for side in range(1, _WINDOW if words else 0):
                near = nearness[windows[number, side], word] if windows[number, side] >= 0 else np.nan
                if not np.isnan(near):
                    nearby = max(nearby, near - _FADES[side])
                    with_before = max(with_before, near) if side <= 2 else with_before
                    earlier = max(earlier, near) if side <= TURNS_BACK else earlier
            for kind, value in enumerate((float(own), float(with_before), float(nearby), max(0.0, own - earlier))):
                looked_at[number, kind] += value / max(words, 1)
    for kind, signal in enumerate((WORDS, WORDS_BEFORE, WORDS_NEARBY, NEW_WORDS)):
        least = np.float32(1)
        for number in range(len(places)):
            least = min(least, looked_at[number, kind])
        signals[:, signal] = least
        for number, place in enumerate(places):
            signals[place, signal] = looked_at[number, kind]
