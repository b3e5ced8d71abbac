import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from serve_app.search.picking import EXCLUDED, greatest, union


@given(st.integers(0, 3000), st.integers(1, 200), st.sampled_from([2, 50, 32767]), st.sampled_from([0, 0.5, 1]))
def test_the_greatest_are_those_that_a_sort_finds(size: int, count: int, spread: int, excluded: float) -> None:
    chance = np.random.default_rng(size)
    values = chance.integers(-spread, spread + 1, size).astype(np.int16)
    values[chance.random(size) < excluded] = EXCLUDED
    places = greatest(values, count)

    assert sorted(values[places], reverse=True) == sorted(values[values != EXCLUDED], reverse=True)[:count]
    assert list(places) == sorted(set(places))


@given(st.lists(st.integers(0, 30)), st.lists(st.integers(0, 30)))
def test_a_union_is_ascending_and_has_each_row_once(left: list[int], right: list[int]) -> None:
    assert list(union(np.array(sorted(left), np.int64), np.array(sorted(right), np.int64))) == sorted({*left, *right})
