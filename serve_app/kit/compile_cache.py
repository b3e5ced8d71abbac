"""Where the compiled loops are kept between starts."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from serve_app.settings import load_settings

_SOURCE = Path(__file__).parents[1]


@cache
def cache_folder() -> Path:
    """Named for all the source that the loops are compiled from. Without it, each start compiles them."""
    files = sorted(file for part in ("kit", "language", "ranking", "search") for file in (_SOURCE / part).glob("*.py"))
    name = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]
    folder = load_settings().model_cache_dir / f"compiled-{name}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
