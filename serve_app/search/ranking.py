"""Fuses meaning and keywords into one score, which depends on no other result."""

import numpy as np
from numpy.typing import NDArray

from serve_app.kit.arrays import Floats

MEANING_WEIGHT = 0.4


def fuse(cosines: Floats, keyword_scores: NDArray[np.float64]) -> NDArray[np.float64]:
    keywords = np.minimum(keyword_scores, 1)
    scores: NDArray[np.float64] = MEANING_WEIGHT * cosines.clip(0, 1) + (1 - MEANING_WEIGHT) * keywords
    return scores
