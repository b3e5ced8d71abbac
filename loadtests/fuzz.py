"""Coverage-guided fuzzing of the filter parser and of the link's decoder. It needs `pip install atheris`.

python -m loadtests.fuzz filters|link [-max_total_time=180] [other options of libFuzzer]
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["serve_app.filters", "serve_app.link", "serve_app.http", "serve_app.kit.times"]
):
    from serve_app.filters.parser import _LOGICAL, _OPERATORS, _RECORD_FIELDS
    from tests.support import fuzzing

FILTERS = [
    *({field: "bot"} for field in _RECORD_FIELDS),
    *({field: {operator: [1, "2024-05-01"]}} for operator in ("in", "nin") for field in ("x", "created_at")),
    *({"x": {operator: operand}} for operator in _OPERATORS for operand in (1.5, "2024-05-01T10:00:00+02:00")),
    *({word: [{"user_id": "*"}, {"metadata": {"x": [None, True]}}]} for word in _LOGICAL),
]
BODIES = [b'"text"', b'"hang"', b'["NotFound","x"]']


async def link(data: bytes) -> None:
    """The first byte chooses the kind of link, and the size of the pieces that the rest arrives in."""
    size, streams = divmod(data[0] if data else 0, 2)
    chunks = [data[start : start + size + 1] for start in range(1, len(data), size + 1)]
    await fuzzing.callers_get_an_end(chunks, bool(streams))
    await fuzzing.answerer_goes_on_or_hangs_up(chunks, bool(streams))


TARGETS = {
    "filters": (fuzzing.filter_is_refused_or_evaluated, [json.dumps(source).encode() for source in FILTERS]),
    "link": (link, [b"\x09" + fuzzing.frame(1, kind, body) * 2 for kind in range(5) for body in BODIES]),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, seeds = TARGETS[sys.argv[1]]
    # libFuzzer ends the process itself, so the folder stays, with any input that failed.
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
    options = ["-max_total_time=180", "-timeout=30", f"-artifact_prefix={folder}/", *sys.argv[2:]]
    loop = asyncio.new_event_loop()
    atheris.Setup([sys.argv[0], str(folder), *options], lambda data: loop.run_until_complete(target(data)))
    atheris.Fuzz()


if __name__ == "__main__":
    main()
