"""Reads memories from JSON or JSON Lines, one at a time, however large the file."""

from collections.abc import Iterator
from decimal import Decimal
from typing import BinaryIO

import ijson
import msgspec

from serve_app.errors import InvalidRequest
from serve_app.transfer.columns import field_named
from serve_app.transfer.sources import SourceRow

MAX_FIRST_LINE_BYTES = 2**24
_ENVELOPES = ("results", "memories", "data")
_LISTS = ("results", "memories", "data", "data.memories", "data.results", "item.results", "results.results")
_decode = msgspec.json.Decoder(float_hook=Decimal).decode


def json_rows(file: BinaryIO, named_as_lines: bool) -> Iterator[SourceRow]:
    """From where `file` stands."""
    start = file.tell()
    first = next(filter(bytes.strip, iter(lambda: file.readline(MAX_FIRST_LINE_BYTES), b"")), b"")
    file.seek(start)
    try:
        is_lines = isinstance(value := _decode(first), dict) and (
            "memory" in map(field_named, value) or not any(key in value for key in _ENVELOPES)
        )
    except (ValueError, RecursionError):
        is_lines = named_as_lines and len(first) < MAX_FIRST_LINE_BYTES and first.strip() not in (b"{", b"[")
    return _lines(file) if is_lines else _items(file, start)


def _lines(file: BinaryIO) -> Iterator[SourceRow]:
    for number, line in enumerate(file, 1):
        try:
            if line.strip():
                yield SourceRow(f"line {number}", _decode(line))
        except (ValueError, RecursionError) as error:
            yield SourceRow(f"line {number}", None, f"It is not valid JSON in UTF-8 ({error}).")


def _items(file: BinaryIO, start: int) -> Iterator[SourceRow]:
    number = 0
    try:
        prefix = _where_the_memories_are(file)
        file.seek(start)
        for number, item in enumerate(ijson.items(file, prefix, multiple_values=True), 1):
            yield SourceRow(f"item {number}", item)
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InvalidRequest(
            f"The JSON is broken after item {number}: {cause.splitlines()[0].rstrip('.')}. Is the file cut short, or "
            "does it hold NaN, a comment or a trailing comma?"
        ) from None


def _where_the_memories_are(file: BinaryIO) -> str:
    """In an envelope's list, in a bare list, or else at the top level."""
    for prefix, event, value in ijson.parse(file, multiple_values=True):
        # A memory may have a list of its own that is named like an envelope's.
        if (prefix, event) == ("item", "map_key") and field_named(value) == "memory":
            return "item"
        if event == "start_array" and prefix in _LISTS:
            return f"{prefix}.item"
        if (prefix, event) in (("item", "end_map"), ("", "end_array")):
            return "item"
        if (prefix, event) == ("", "end_map"):
            break
    return ""
