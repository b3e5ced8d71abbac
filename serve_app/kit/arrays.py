"""NumPy types and helpers that the indexes share."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]
Packed = NDArray[np.int16]
"""Unit vectors in fixed point: as small as fp16, more exact, and far quicker to widen on a CPU."""

PACKED_ONE = 32767

Scalar = TypeVar("Scalar", bound=np.generic)


def pack(vectors: Floats) -> Packed:
    packed: Packed = np.rint(vectors.clip(-1, 1) * PACKED_ONE).astype(np.int16)
    return packed


def with_room(array: NDArray[Scalar], rows: int) -> NDArray[Scalar]:
    """Return `array`, or a zero-padded copy a quarter larger, with at least `rows` rows."""
    if rows <= len(array):
        return array
    larger = np.zeros((rows + rows // 4 + 3, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
