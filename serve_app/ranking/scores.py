"""Turns the strengths of the final results into scores from 0 to 1."""

import math

from serve_app.records.memory import Hit

UNRELATED_STRENGTH = 1.6
STRENGTH_PER_FOLD = 9.0
"""What is left of the way to 1 shrinks by a factor of e over this much."""


def scored(hits: list[Hit]) -> list[Hit]:
    """`hits` is best first. Priors decide the order, but the best one's score says only how well it matches."""
    base = hits[0].prior + UNRELATED_STRENGTH if hits else 0
    for hit in hits:
        hit.score = round(1 - (1 + math.exp(hit.strength - base)) ** (-1 / STRENGTH_PER_FOLD), 6)
    return hits
