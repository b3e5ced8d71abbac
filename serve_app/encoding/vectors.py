"""What encoding produces, and the interface of whatever runs the model."""

from typing import NamedTuple, Protocol

import msgspec
import numpy as np

from serve_app.kit.arrays import Floats, Packed

Span = tuple[int, int]
_decode = msgspec.msgpack.Decoder(tuple[list[Span], bytes]).decode


class Backend(Protocol):
    def embed(self, token_ids: list[list[int]]) -> Floats:
        """One unit vector for each list of tokens."""


class Passages(NamedTuple):
    """A text as spans of characters that cover it, with a vector for each."""

    spans: list[Span]
    vectors: Packed

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode((self.spans, self.vectors.astype("<i2", copy=False).tobytes()))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Passages":
        spans, vectors = _decode(data)
        return cls(spans, np.frombuffer(vectors, "<i2").reshape(len(spans), -1))
