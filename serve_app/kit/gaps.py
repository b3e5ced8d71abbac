"""Takes many values out of long arrays, moving the tail of each array once and not once for each value."""

from array import array
from itertools import pairwise

from serve_app.kit.pacing import paced


class Gaps:
    """Until they are closed, their arrays still have the values, and may be neither read for answers nor added to."""

    def __init__(self) -> None:
        self._arrays: dict[int, tuple[array[int], list[int]]] = {}

    def leave(self, values: "array[int]", place: int) -> int:
        """Returns how many values will remain."""
        _, places = self._arrays.get(id(values)) or self._arrays.setdefault(id(values), (values, []))
        places.append(place)
        return len(values) - len(places)

    async def close(self) -> None:
        async for values, places in paced(self._arrays.values()):
            places.sort()
            between = b"".join([values[gap + 1 : next_gap] for gap, next_gap in pairwise(places)])
            values[places[0] : places[-1] + 1] = array(values.typecode, between)
        self._arrays.clear()
