"""Scores a passage by meaning and keywords. A score depends on the bank, but on no other result."""

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats

KEYWORD_TRUST = 0.9
COMMON_DISCOUNT = 0.7
PASSAGES_FOR_HALF_DISCOUNT = 20


def focus(query: Floats, bank_sum: NDArray[np.float64], passages: int) -> Floats:
    """Damp the part of a query that all of a bank shares, such as its speakers: IDF, for meaning."""
    squared_length = float(bank_sum @ bank_sum)
    if squared_length == 0:
        return query
    discount = COMMON_DISCOUNT * passages / (passages + PASSAGES_FOR_HALF_DISCOUNT)
    return (query - bank_sum * (discount * float(bank_sum @ query) / squared_length)).astype(np.float32)


def fuse(similarities: Floats, keyword_scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Either kind of evidence is enough for a high score, and both give a higher one."""
    # A gentle slope below zero keeps even the poorest matches in order.
    meaning = np.minimum(np.maximum(similarities, 0.01 * (similarities + 2)), 1)
    scores: NDArray[np.float64] = 1 - (1 - meaning) * (1 - KEYWORD_TRUST * np.minimum(keyword_scores, 1))
    return scores
