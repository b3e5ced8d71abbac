"""The interface of a bank's vectors, on the CPU or the GPU."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol, Self

from serve_app.kit.arrays import Floats, Mask, Packed, Rows
from serve_app.search.picking import exclude, greatest, union


class Probe(NamedTuple):
    allowed: Mask | None
    also: Rows
    """Allowed rows, ascending, whose cosine is wanted however far away they are."""
    depth: int


Nearest = tuple[Rows, Packed]
"""Ascending rows, and their cosines."""
Scan = Callable[[list[Probe]], Awaitable[list[Nearest]]]
"""Takes a probe for each query, and finds its `depth` nearest allowed rows and those in `also`."""


class VectorStore(Protocol):
    dimension: int

    @property
    def ram_bytes(self) -> int: ...

    @property
    def gpu_bytes(self) -> int: ...

    def get(self, row: int) -> Packed: ...

    def put(self, row: int, vector: Packed) -> None:
        """Overwrite a row, or append the next one."""

    def scan(self, queries: list[Floats], others: Sequence[Self] = ()) -> Scan:
        """Start on what can run while the caller works out its probes. The rows of `others` follow on from these."""

    def needs_tidying(self) -> bool: ...

    def tidy(self) -> None:
        """Do a millisecond or so of the work that makes later searches quicker."""


def pick(probe: Probe, cosines: Packed) -> Nearest:
    """Answer a probe from the cosines of all rows, which it uses up."""
    if probe.allowed is not None:
        exclude(cosines, probe.allowed)
    rows = union(greatest(cosines, probe.depth), probe.also)
    return rows, cosines.take(rows)
