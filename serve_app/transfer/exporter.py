"""Writes an export as it streams in."""

from collections.abc import Callable
from typing import IO, Any

import ijson

from serve_app.errors import SetupError
from serve_app.transfer.remote import Remote, encode

PROGRESS_ROWS = 500


def write_export(
    remote: Remote, request: dict[str, Any], file: IO[bytes], as_lines: bool, on_progress: Callable[[int, int], None]
) -> int:
    """Returns how many memories it wrote."""
    export = remote.post("/v1/exports/", request | {"include_merged": True})
    count = 0
    file.write(b"" if as_lines else b'{"memories": [')
    with remote.stream("/v1/exports/get/", {"export_id": export["id"]}) as chunks:
        try:
            for count, memory in enumerate(ijson.items(ijson.from_iter(chunks), "data.memories.item"), 1):
                line = encode(memory)
                file.write(line + b"\n" if as_lines else b",\n" + line if count > 1 else b"\n" + line)
                if count % PROGRESS_ROWS == 0:
                    on_progress(count, export["at_most"])
        except ijson.JSONError:
            raise SetupError("The export broke off part way. Run the command again.") from None
    file.write(b"" if as_lines else b"\n]}\n")
    on_progress(count, count)
    return count
