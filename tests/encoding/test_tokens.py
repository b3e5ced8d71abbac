from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.tokens import PASSAGE_TOKENS, WHOLE_TOKENS, TextTokenizer

PIECES = [
    "word ",
    "Sentence ends. ",
    "\n",
    "snake_case_name ",
    "漢字",
    "。",
    "a.b",
    "x" * 150,
    " " * 900,
    "é",
    "\0",
    "🧠",
]


@pytest.fixture(scope="module")
def tokenizer(encoder: TextEncoder) -> TextTokenizer:
    return TextTokenizer(encoder.model.folder, encoder.model.manifest)


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(1, 90)), min_size=1, max_size=8))
def test_passages_cover_the_text_and_fit_the_model(tokenizer: TextTokenizer, runs: list[tuple[str, int]]) -> None:
    text = "".join(piece * count for piece, count in runs)
    spans, token_ids = zip(*tokenizer.passages(text), strict=True)

    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(earlier[0] < later[0] <= earlier[1] for earlier, later in pairwise(spans))
    assert max(map(len, token_ids)) <= (PASSAGE_TOKENS if len(spans) > 1 else WHOLE_TOKENS) + 8


def test_prose_is_cut_between_sentences(tokenizer: TextTokenizer) -> None:
    text = "The version is 1.2.3 and it works well. " * 60

    assert all(
        text[start:end].startswith("The") and text[start:end].endswith("well. ")
        for (start, end), _ in tokenizer.passages(text)
    )
