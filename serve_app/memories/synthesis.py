"""An extractive answer: the sentences that best support the query, quoted from the results."""

import re
from typing import NamedTuple

from serve_app.language.terms import terms_of
from serve_app.records.memory import Hit

NOTHING_RELEVANT = "Nothing relevant is stored."
MIN_SCORE = 0.25
MIN_SHARE_OF_BEST = 0.75
MAX_QUOTES = 3
WHOLE_QUOTE_CHARS = 200
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")


class Answer(NamedTuple):
    text: str
    citations: list[str]


def extract_answer(query: str, hits: list[Hit]) -> Answer:
    floor = max(MIN_SCORE, hits[0].score * MIN_SHARE_OF_BEST) if hits else 0
    wanted = set(terms_of(query))
    quotes: dict[str, str] = {}
    for hit in hits:
        if hit.score >= floor and len(quotes) < MAX_QUOTES:
            quotes.setdefault(_best_quote(hit, wanted), hit.memory.id)
    return Answer("\n".join(quotes) or NOTHING_RELEVANT, list(quotes.values()))


def _best_quote(hit: Hit, wanted: set[str]) -> str:
    passage = hit.memory.text[hit.span[0] : hit.span[1]].strip()
    if len(passage) <= WHOLE_QUOTE_CHARS:
        return passage
    sentence = max(_SENTENCE_BREAK.split(passage), key=lambda text: len(wanted.intersection(terms_of(text))))
    # With no word in common, only the passage as a whole is known to match.
    return sentence.strip() if wanted.intersection(terms_of(sentence)) else passage
