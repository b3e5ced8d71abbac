"""Whatever stands in `filters` is refused with a 4xx, or evaluated."""

import asyncio
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.filters.parser import _LOGICAL, _OPERATORS, _RECORD_FIELDS
from tests.support.fuzzing import filter_is_refused_or_evaluated

WORDS = ["*", "", " ", "\0", "ana", "bot", "ab", "²²", "٢٠٢٤", "9" * 400, "2024-05-01", "2024-02-30", "0001-01-01"]
TIMES = ["0001-01-01T00:00+23:59", "9999-12-31T23:59:59.999999-23:59", "9999-12-31"]
SCALARS = (
    st.sampled_from([None, True, 0, 2**53, 2**63, -(2**64), 10**400, 1e308, *WORDS, *TIMES])
    | st.floats()
    | st.text(max_size=5)
)
OPERANDS = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner))
TESTS = OPERANDS | st.dictionaries(st.sampled_from([*_OPERATORS, "GT", "near"]), OPERANDS, max_size=2)
FIELDS = st.sampled_from([*_RECORD_FIELDS, *_LOGICAL, "metadata", "inferred", ""]) | st.just("x")
FILTERS = st.recursive(
    st.dictionaries(FIELDS, TESTS, max_size=2),
    lambda inner: st.dictionaries(
        st.sampled_from([*_LOGICAL, "or", "metadata"]), inner | st.lists(inner, max_size=3), max_size=2
    ),
    max_leaves=4,
)


def test_any_filter_is_refused_or_evaluated() -> None:
    evaluated = set()

    @settings(max_examples=400)
    @given(FILTERS, st.integers(0, 200), st.binary(min_size=1, max_size=2))
    def check(source: dict, place: int, damage: bytes) -> None:
        text = json.dumps(source).encode()
        for variant in (text, text[:place] + damage + text[place + 1 :]):
            evaluated.add(runner.run(filter_is_refused_or_evaluated(variant)))

    with asyncio.Runner() as runner:
        check()
    assert evaluated == {True, False}
