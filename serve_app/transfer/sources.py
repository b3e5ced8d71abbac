"""What an import reads from."""

from typing import Any, NamedTuple


class SourceRow(NamedTuple):
    place: str
    """How a person would find it: `line 7`, or `item 12`."""
    fields: Any
    fault: str | None = None
    from_cells: bool = False
    """Each value is a string, whatever it stands for."""
