"""Settings' values as people type them, and as files of variables hand them on."""

import json
import re
import shlex

from pydantic import ByteSize, TypeAdapter

_QUOTED = re.compile(r"""(['"])((?:(?!\1).)*)\1""", re.DOTALL)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+")
_POINT_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.000")
_SIZE = re.compile(r"(\d*\.?\d+)\s*([kmgt]i?)?b?", re.IGNORECASE)


def unquoted(text: str) -> str:
    """Docker's `--env-file` keeps quotes, and a shell keeps the carriage returns of a file from Windows."""
    quoted = _QUOTED.fullmatch(text := text.strip())
    return quoted[2].strip() if quoted else text


def has_comment(text: str) -> bool:
    """Docker and systemd take one that follows a value for part of it."""
    return bool(re.search(r"\s#\s", text))


def is_nothing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("none", "null"))


def whole_number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    if isinstance(value, str) and _POINT_OR_THOUSANDS.fullmatch(value):
        raise ValueError("reads two ways; leave out the point")
    return re.sub(r"\D", "", value) if isinstance(value, str) and _GROUPED.fullmatch(value) else value


def size_in_bytes(value: object) -> object:
    if not isinstance(value := whole_number(value), str) or not value[-1:].isalpha():
        return value
    # ByteSize alone would stop at a comma, and read "1,5 GB" as one byte.
    if not (size := _SIZE.fullmatch(value)):
        raise ValueError("must be a number of bytes, or a size such as 512MiB or 1.5GB")
    return int(TypeAdapter(ByteSize).validate_python(f"{size[1]}{size[2] or ''}b"))


def names(value: object) -> object:
    """A name may hold spaces."""
    return _items(value, "[,;\n]")


def addresses(value: object) -> object:
    return _items(value, r"[,;\s]")


def words(value: object) -> object:
    """As a shell splits them, or a list in JSON."""
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else shlex.split(value)


def _items(value: object, separator: str) -> object:
    if not isinstance(value, str):
        return value
    inner = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    return list(filter(None, map(unquoted, re.split(separator, inner))))
