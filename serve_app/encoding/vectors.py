"""What encoding produces, and the interface of whatever runs the model."""

from typing import NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats, Packed
from serve_app.language.readings import READER, Reading, Span, readings_of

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
    reader: str = ""
    readings: msgspec.Raw = msgspec.Raw()


_STORED_VECTOR = np.dtype("<i2")
_decode = msgspec.msgpack.Decoder(_Stored).decode
_decode_readings = msgspec.msgpack.Decoder(list[Reading] | None).decode


class Passages(msgspec.Struct, gc=False, eq=False):
    """A text as spans of characters that cover it, with a vector for each."""

    spans: list[Span]
    vectors: Packed
    words: list[bytes] | None = None
    """For each span, the signs of its tokens that mean something. Formats before 0003 have none."""
    readings: list[Reading] | None = None

    def readings_of(self, text: str) -> list[Reading]:
        return self.readings or readings_of(text, self.spans)

    def to_bytes(self) -> bytes:
        vectors = self.vectors.astype(_STORED_VECTOR, copy=False).tobytes()
        return msgspec.msgpack.encode((self.spans, vectors, self.words, READER, self.readings))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Passages":
        stored = _decode(data)
        vectors = np.frombuffer(stored.vectors, _STORED_VECTOR).reshape(len(stored.spans), -1)
        readings = _decode_readings(stored.readings) if stored.reader == READER else None
        return cls(stored.spans, vectors, stored.words, readings)
