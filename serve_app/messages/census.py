"""What scores need to know of all the banks in a search. With it, several banks score as if they were one."""

from msgspec import Struct


class Census(Struct, frozen=True, array_like=True):
    passages: int
    total_length: int
    containing: list[int]
    """For each of the query's distinct terms, how many passages hold it."""
    vector_sum: list[float]


def combined(parts: list[Census]) -> Census:
    return Census(
        sum(part.passages for part in parts),
        sum(part.total_length for part in parts),
        list(map(sum, zip(*(part.containing for part in parts), strict=True))),
        list(map(sum, zip(*(part.vector_sum for part in parts), strict=True))),
    )
