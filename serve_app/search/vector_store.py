"""The interface of a bank's vectors, on the CPU or the GPU."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol, Self

from serve_app.kit.arrays import Floats, Mask, Packed, Rows
from serve_app.search.picking import greatest, masked


class Cosines(Protocol):
    """Of one query with the rows."""

    def nearest(self, allowed: Mask | None, count: int) -> Rows:
        """Ascending."""

    def of(self, rows: Rows) -> Packed: ...


class AllCosines(NamedTuple):
    values: Packed

    def nearest(self, allowed: Mask | None, count: int) -> Rows:
        return greatest(self.values if allowed is None else masked(self.values, allowed), count)

    def of(self, rows: Rows) -> Packed:
        return self.values.take(rows)


Scan = Callable[[], Awaitable[Sequence[Cosines]]]


class VectorStore(Protocol):
    dimension: int

    @property
    def ram_bytes(self) -> int: ...

    @property
    def gpu_bytes(self) -> int: ...

    def get(self, row: int) -> Packed: ...

    def put(self, rows: list[int], vectors: Packed) -> None:
        """Overwrite rows, or append the next ones. They ascend."""

    def scan(self, queries: list[Floats], others: Sequence[Self] = ()) -> Scan:
        """Start on what can run while the caller matches keywords. The rows of `others` follow on from these."""

    def needs_tidying(self) -> bool: ...

    async def tidy(self) -> None:
        """Do one step of the work that makes later searches quicker. One caller at a time."""
