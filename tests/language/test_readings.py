import msgspec
import numpy as np

from serve_app.encoding.vectors import Passages
from serve_app.language.readings import READER, readings_of

TEXT = "Ana: I moved to Kraków on 3 May, with my two dogs. Did retry_count change? 東京 dogs"
SPANS = [(0, 51), (51, len(TEXT))]
VECTORS = np.ones((2, 4), np.int16)


def test_a_text_is_read_as_its_reader_always_has() -> None:
    """Readings are stored. If this must change, raise the number in `READER`."""
    assert (READER.partition("/")[0], msgspec.msgpack.decode(msgspec.msgpack.encode(readings_of(TEXT, SPANS)))) == (
        "1",
        [
            [
                ["ana move krakow 3 may two dog", b"\x01\x01\x01\x01\x01\x01\x01", 7],
                12,
                2,
                2,
                ["day first", ["3", "may", ""]],
                1450078346,
                "ana",
            ],
            [
                ["retry_count retri count chang 東京 東 京 dog", b"\x01\x01\x01\x01\x01\x01\x01\x01", 8],
                1,
                0,
                0,
                None,
                1450078346,
                "ana",
            ],
        ],
    )


def test_stored_readings_are_used_only_if_this_reader_made_them() -> None:
    made_up = readings_of("x" * len(TEXT), SPANS)
    stored = msgspec.msgpack.decode(Passages(SPANS, VECTORS, [b"", b""], made_up).to_bytes())

    def read(fields: list) -> list:
        return Passages.from_bytes(msgspec.msgpack.encode(fields)).readings_of(TEXT)

    assert read(stored) == made_up
    assert read(stored[:3]) == read([*stored[:3], "another", {"of": "another shape"}]) == readings_of(TEXT, SPANS)
