"""Opens a file for import, by what is in it and not by its name."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from serve_app.errors import InvalidRequest
from serve_app.transfer.csv_rows import csv_rows
from serve_app.transfer.json_rows import json_rows
from serve_app.transfer.sources import SourceRow

LINES_SUFFIXES = (".jsonl", ".ndjson")


def file_rows(file: BinaryIO, path: Path) -> Iterator[SourceRow]:
    if not file.seekable():
        raise InvalidRequest(f"{path} must be a file, and not a pipe.")
    head, suffix = file.read(4096), path.suffix.lower()
    if not head:
        raise InvalidRequest(f"{path} is empty.")
    file.seek(len(BOM_UTF8) if head.startswith(BOM_UTF8) else 0)
    if suffix in LINES_SUFFIXES or (suffix != ".csv" and head.removeprefix(BOM_UTF8).lstrip()[:1] in (b"{", b"[")):
        yield from json_rows(file, suffix in LINES_SUFFIXES)
        return
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    try:
        yield from csv_rows(text)
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} is not text in UTF-8. Save it again as CSV UTF-8 or JSON.") from None
