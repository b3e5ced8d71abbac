"""Picks the greatest few of many 16-bit scores, in time that the processor's vector units set."""

import numpy as np

from serve_app.kit.arrays import Mask, Packed, Rows
from serve_app.kit.compiled import compiled, reads

EXCLUDED = -32768
_BLOCK = 64


@compiled(reads("int16"), reads("boolean"))
def masked(values: Packed, allowed: Mask) -> Packed:
    kept = np.empty(len(values), np.int16)
    for place in range(len(values)):
        value = values[place]
        kept[place] = value if allowed[place] else EXCLUDED
    return kept


@compiled(reads("int16"), "int64")
def _floor(values: Packed, count: int) -> int:
    """The greatest number that `count` of the values reach, by bisection."""
    low, high = EXCLUDED + 1, -EXCLUDED - 1
    while low < high:
        middle, reaching = np.int16((low + high + 1) >> 1), np.int32(0)
        for place in range(len(values)):
            reaching = np.int32(reaching + (values[place] >= middle))
        low, high = (int(middle), high) if reaching >= count else (low, int(middle) - 1)
    return low


@compiled(reads("int16"), "int64")
def greatest(values: Packed, count: int) -> Rows:
    """The places of the `count` greatest values that are not excluded, ascending."""
    # They all lie in the blocks with the greatest maxima.
    maxima = np.full(len(values) // _BLOCK + 1, EXCLUDED, np.int16)
    for block in range(len(maxima)):
        peak, part = maxima[block], values[block * _BLOCK : (block + 1) * _BLOCK]
        for place in range(len(part)):
            peak = max(peak, part[place])
        maxima[block] = peak
    floor, room = _floor(maxima, count), 0
    for peak in maxima:
        room += _BLOCK if peak >= floor else 0

    places, contenders, found = np.empty(room, np.int64), np.empty(room, np.int16), 0
    for block in range(len(maxima)):
        if maxima[block] >= floor:
            for place in range(block * _BLOCK, min((block + 1) * _BLOCK, len(values))):
                if values[place] >= floor:
                    places[found], contenders[found] = place, values[place]
                    found += 1

    floor, ties, kept = _floor(contenders[:found], count), count, 0
    for place in range(found):
        ties -= contenders[place] > floor
    for place in range(found):
        tied = contenders[place] == floor
        if contenders[place] > floor or (tied and ties > 0):
            places[kept] = places[place]
            kept += 1
            ties -= tied
    return places[:kept]


@compiled(reads("int64"), reads("int64"))
def union(left: Rows, right: Rows) -> Rows:
    """Of two ascending lists, with each row once."""
    merged = np.empty(len(left) + len(right), np.int64)
    i = j = size = 0
    while i < len(left) or j < len(right):
        row = left[i] if j == len(right) or (i < len(left) and left[i] <= right[j]) else right[j]
        i += i < len(left) and left[i] == row
        j += j < len(right) and right[j] == row
        merged[size] = row
        size += not size or merged[size - 1] != row
    return merged[:size]
