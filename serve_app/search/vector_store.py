"""The interface of a bank's vectors, on the CPU or the GPU."""

from typing import NamedTuple, Protocol

from serve_app.kit.arrays import Floats, Mask, Packed, Rows


class Probe(NamedTuple):
    vector: Floats
    allowed: Mask | None
    also: Rows
    """Allowed rows whose cosine is wanted however far away they are."""


class VectorStore(Protocol):
    dimension: int

    @property
    def ram_bytes(self) -> int: ...

    @property
    def gpu_bytes(self) -> int: ...

    def get(self, row: int) -> Packed: ...

    def put(self, row: int, vector: Packed) -> None:
        """Overwrite a row, or append the next one."""

    def nearest(self, probes: list[Probe], depth: int) -> list[tuple[Rows, Floats]]:
        """For each probe, the `depth` nearest allowed rows and those in `also`, with their cosines.

        They come in no order, and a row may come twice.
        """

    def needs_tidying(self) -> bool: ...

    def tidy(self) -> None:
        """Do a millisecond or so of the work that makes later searches quicker."""
