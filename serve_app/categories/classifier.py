"""Assigns categories with no LLM: a memory gets those whose name or description its vector lies nearest to."""

from functools import partial
from typing import NamedTuple

import numpy as np

from serve_app.categories.standard import FALLBACK, STANDARD
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.kit.arrays import PACKED_ONE, Floats, Packed
from serve_app.kit.tasks import SingleFlight
from serve_app.language.terms import terms_of
from serve_app.records.changes import Taxonomy

MIN_SCORE = 0.08
MIN_SHARE_OF_BEST = 0.85
NAMED_BONUS = 0.2
"""For a category whose name is in the text."""
MAX_CATEGORIES = 3
MAX_PASSAGES = 32
MAX_CHARS = 2000
MAX_CACHED_TAXONOMIES = 256
_FORMS = ("{}", "This is about {}.", "I have a {} question")
_VAGUE_WORDS = (
    "thing",
    "topic",
    "general",
    "other",
    "matter",
    "subject",
    "information",
    "note",
    "people",
    "place",
    "time",
    "life",
    "idea",
    "item",
    "activity",
)


class _Labels(NamedTuple):
    names: list[str]
    name_terms: list[set[str]]
    vectors: Floats
    starts: list[int]
    """Where each category's phrases start in `vectors`."""


class Classifier:
    def __init__(self, encoder: EncodingDispatcher) -> None:
        self._encoder = encoder
        self._labels: dict[Taxonomy, _Labels] = {}
        self._vague: Floats | None = None
        self._encodings: SingleFlight[Taxonomy, _Labels] = SingleFlight()

    async def categories_of(self, text: str, vectors: Packed, taxonomy: Taxonomy) -> tuple[str, ...]:
        labels = self._labels.get(taxonomy) or await self._encodings.join(taxonomy, partial(self._encode, taxonomy))
        cosines = (vectors[:MAX_PASSAGES].astype(np.float32) @ labels.vectors).max(axis=0)
        terms = set(terms_of(text[:MAX_CHARS]))
        scores = [
            cosine + NAMED_BONUS * (bool(name) and name <= terms)
            for cosine, name in zip(
                np.maximum.reduceat(cosines, labels.starts).tolist(), labels.name_terms, strict=True
            )
        ]
        floor = max(MIN_SCORE, MIN_SHARE_OF_BEST * max(scores))
        ranked = sorted([(-score, name) for score, name in zip(scores, labels.names, strict=True) if score >= floor])
        return tuple(name for _, name in ranked[:MAX_CATEGORIES]) or ((FALLBACK,) if taxonomy == "standard" else ())

    async def _encode(self, taxonomy: Taxonomy) -> _Labels:
        if taxonomy == "standard":
            prototypes = {name: [[phrase] for phrase in phrases] for name, phrases in STANDARD.items()}
        else:
            prototypes = {name: _prototypes(_as_words(name), description) for name, description in taxonomy}
        if self._vague is None:
            [self._vague] = await self._means([[form.format(word) for word in _VAGUE_WORDS for form in _FORMS]])
        # A lone word lies near every short text. What it shares with words that mean nothing is taken away.
        vectors = await self._means([phrases for each in prototypes.values() for phrases in each]) - self._vague
        vectors /= (np.linalg.norm(vectors, axis=1, keepdims=True) + 1) * PACKED_ONE
        starts = np.cumsum([0, *map(len, prototypes.values())])[:-1].tolist()
        if len(self._labels) >= MAX_CACHED_TAXONOMIES:
            del self._labels[next(iter(self._labels))]
        name_terms = [set(terms_of(_as_words(name))) for name in prototypes]
        labels = self._labels[taxonomy] = _Labels(list(prototypes), name_terms, vectors.T, starts)
        return labels

    async def _means(self, groups: list[list[str]]) -> Floats:
        encoded = iter(await self._encoder.documents([phrase for group in groups for phrase in group]))
        return np.array([np.mean([next(encoded).vectors[0] for _ in group], axis=0) for group in groups], np.float32)


def _prototypes(name: str, description: str) -> list[list[str]]:
    """Groups of phrases. A category scores as the nearest of their means."""
    by_name = [form.format(name) for form in _FORMS]
    return [by_name, [f"{name}: {description}"]] if description else [by_name]


def _as_words(name: str) -> str:
    return name.replace("_", " ").replace("-", " ")
