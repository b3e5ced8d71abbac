"""Exact cosines on the CPU, straight from 16-bit vectors."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from serve_app.kit.arrays import PACKED_ONE, Floats, Packed, Rows
from serve_app.kit.compiled import compiled, reads

_background = ThreadPoolExecutor(1, "scan")


class Block(NamedTuple):
    """A bank's rows by their address, since Numba would take longer to unpack a list of arrays than to scan them."""

    address: int
    rows: int
    owner: Packed
    """Keeps the address good."""


def scan_in_background(blocks: list[Block], query: Floats) -> "asyncio.Future[Packed]":
    """The cosines of all the blocks' rows, worked out on another core."""
    started = threading.Event()

    def scan() -> Packed:
        try:
            addresses, counts, _ = zip(*blocks, strict=True)
            arguments = np.array(addresses), np.array(counts), query
        finally:
            started.set()
        return scan_blocks(*arguments)

    cosines = asyncio.get_running_loop().run_in_executor(_background, scan)
    # The thread needs the GIL to begin, and would otherwise get it only after 5 ms.
    started.wait(0.001)
    return cosines


@compiled(reads("int16"), reads("float32"))
def _cosine(vector: Packed, query: Floats) -> int:
    total = np.float32(0)
    for place in range(len(query)):
        total += vector[place] * query[place]
    return min(max(int(total), -PACKED_ONE), PACKED_ONE)


@compiled(reads("int16", 2), reads("int64"), reads("float32"))
def cosines_of(matrix: Packed, rows: Rows, query: Floats) -> Packed:
    cosines = np.empty(len(rows), np.int16)
    for place in range(len(rows)):
        cosines[place] = _cosine(matrix[rows[place]], query)
    return cosines


@intrinsic  # type: ignore[untyped-decorator]
def _pointer_to(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.int16)
    return pointer(address), lambda context, code, _, given: code.inttoptr(given[0], context.get_value_type(pointer))


@compiled(reads("int64"), reads("int64"), reads("float32"), nogil=True)
def scan_blocks(addresses: Rows, counts: Rows, query: Floats) -> Packed:
    """The caller keeps the arrays at `addresses` alive."""
    cosines, place = np.empty(counts.sum(), np.int16), 0
    for block in range(len(addresses)):
        matrix = carray(_pointer_to(addresses[block]), (counts[block], len(query)))
        for row in range(len(matrix)):
            cosines[place] = _cosine(matrix[row], query)
            place += 1
    return cosines
