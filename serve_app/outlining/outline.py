"""A file as it is stored: its text, cut into chunks, with all that finds them. Part of the stored format."""

import hashlib
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

CHUNK = np.dtype(
    [("start", "<u4"), ("end", "<u4"), ("start_line", "<u4"), ("end_line", "<u4"), ("terms", "<u4"), ("key", "<i8")]
)
"""`start` and `end` count bytes. `key` is the hash under which the chunk's vector is kept."""

FEATURE_SHIFT, ROW_SHIFT = 32, 8
MAX_ROW, MAX_COUNT = 2**24 - 1, 2**8 - 1
"""An entry is 64 bits: a feature's hash, the row of a chunk that has it, and how many times."""


class SourceFile(Struct):
    path: Annotated[str, Meta(description="From the repository's root.", examples=["shop/cart.py"])]
    content: str


class Outline(Struct, gc=False):
    path: str
    sha256: str
    deflated: bytes
    symbols: list[str]
    """For each chunk, the definition that it is a part of, or nothing."""
    chunks: bytes
    entries: bytes


def hash_of(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()
