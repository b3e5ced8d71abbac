"""What encoding produces, and the interface of whatever runs the model."""

from typing import NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats, Packed

Span = tuple[int, int]
Bits = NDArray[np.uint8]
"""By token: the sign of each dimension of its vector, and then whether that dimension is a strong one."""


class Backend(Protocol):
    def embed(self, token_ids: list[list[int]]) -> tuple[Floats, list[Bits]]:
        """One unit vector for each list of tokens, and its tokens' bits."""


class EncodedQuery(NamedTuple):
    vector: Floats
    """Shorter than 1 where the model could not read all of the query."""
    words: Bits
    """Both kinds of bits, for each token that means something."""


class _Stored(msgspec.Struct, array_like=True, gc=False):
    spans: list[Span]
    vectors: bytes
    words: list[bytes] | None = None


_decode = msgspec.msgpack.Decoder(_Stored).decode


class Passages(NamedTuple):
    """A text as spans of characters that cover it, with a vector for each."""

    spans: list[Span]
    vectors: Packed
    words: list[bytes] | None = None
    """For each span, the signs of its tokens that mean something. Formats before 0003 have none."""

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(_Stored(self.spans, self.vectors.astype("<i2", copy=False).tobytes(), self.words))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Passages":
        stored = _decode(data)
        return cls(stored.spans, np.frombuffer(stored.vectors, "<i2").reshape(len(stored.spans), -1), stored.words)
