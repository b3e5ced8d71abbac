"""Scores a passage by meaning and keywords. A score depends on the banks searched, but on no other result."""

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import PACKED_ONE, Floats, Packed
from serve_app.kit.compiled import compiled, reads

KEYWORD_TRUST = 0.9
COMMON_DISCOUNT = 0.7
PASSAGES_FOR_HALF_DISCOUNT = 20
CONTEXT_WEIGHT = 0.7
"""Of a match in the assistant's turns around a memory, and not in its own words."""
FEEDBACK_WEIGHTS = {None: 1.0, "POSITIVE": 1.04, "NEGATIVE": 0.94, "VERY_NEGATIVE": 0.85}

Doubles = NDArray[np.float64]


@compiled(reads("float32"), reads("float64"), "int64")
def focus(query: Floats, bank_sum: Doubles, passages: int) -> Floats:
    """Damp the part of a query that all of a bank shares, such as its speakers: IDF, for meaning."""
    squared_length = along = 0.0
    for place in range(len(query)):
        squared_length += bank_sum[place] * bank_sum[place]
        along += bank_sum[place] * query[place]
    discount = COMMON_DISCOUNT * passages / (passages + PASSAGES_FOR_HALF_DISCOUNT)
    share = discount * along / squared_length if squared_length else 0.0
    focused = np.empty(len(query), np.float32)
    for place in range(len(query)):
        focused[place] = query[place] - bank_sum[place] * share
    return focused


@compiled(reads("int16"), reads("float32"), reads("float32"))
def fuse(cosines: Packed, keyword_scores: Floats, weights: Floats) -> Doubles:
    """Either kind of evidence is enough for a high score, and both give a higher one."""
    scores = np.empty(len(cosines))
    for place in range(len(cosines)):
        cosine = cosines[place] / PACKED_ONE
        # A gentle slope below zero keeps even the poorest matches in order.
        meaning = max(cosine, 0.01 * (cosine + 2))
        score = 1 - (1 - meaning) * (1 - KEYWORD_TRUST * min(keyword_scores[place], 1))
        scores[place] = int(min(score * weights[place], 1) * 1e6 + 0.5) / 1e6
    return scores
