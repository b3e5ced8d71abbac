"""Reads a table as spreadsheets save it: any common separator, and perhaps a title above the header."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import TextIO

from serve_app.errors import InvalidRequest
from serve_app.transfer.columns import field_named
from serve_app.transfer.sources import SourceRow

MAX_LINES_ABOVE_HEADER = 50
MAX_CELL_CHARS = 2**23
_SEPARATORS = ",;\t|"


def csv_rows(file: TextIO) -> Iterator[SourceRow]:
    csv.field_size_limit(MAX_CELL_CHARS)
    top = list(islice(iter(lambda: file.readline(MAX_CELL_CHARS), ""), MAX_LINES_ABOVE_HEADER))
    above, separator, header, padded = _find_header(top)
    file.seek(0)
    reader = csv.reader(islice(file, above + 1, None), delimiter=separator, skipinitialspace=padded, strict=True)
    while True:
        place = f"line {above + 2 + reader.line_num}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            raise InvalidRequest(f"The row at {place} is not valid CSV ({error}). Is a quote left open?") from None
        if not "".join(cells).strip() or [cell.strip() for cell in cells] == header:
            continue
        named = list(zip_longest(header, cells, fillvalue=""))
        if any(cell.strip() for _, cell in named[len(header) :]):
            yield SourceRow(place, None, f"It has more cells than the header. Quote a text that holds {separator!r}.")
        else:
            # A column with no name is a data frame's index, or a margin.
            yield SourceRow(place, {name: cell for name, cell in named if name}, from_cells=True)


def _find_header(lines: list[str]) -> tuple[int, str, list[str], bool]:
    """How many lines precede it, its separator, its names, and whether a space follows each separator."""
    found = []
    for above, line in enumerate(lines):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                names = [
                    name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                ]
                if "memory" in (fields := list(map(field_named, names))):
                    found.append((-len(set(fields) - {None}), above, separator, names))
    if not found:
        raise InvalidRequest("The file is neither JSON nor a table whose header has a column `memory` or `text`.")
    _, above, separator, names = min(found)
    [(commonest, count)] = Counter(filter(None, names)).most_common(1)
    if count > 1:
        raise InvalidRequest(f"The header at line {above + 1} has two columns named {commonest!r}.")
    return above, separator, names, f"{separator} " in lines[above]
