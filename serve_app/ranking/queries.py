"""What a query asks for, read from its words."""

import re
from collections.abc import Container
from datetime import date
from typing import NamedTuple

from serve_app.language.periods import Days, days_in
from serve_app.language.readings import MAX_CHARS, WORD, wording_of
from serve_app.language.terms import FRAME_WORDS, exact_terms, terms_of
from serve_app.ranking.cues import code_of

WANTS_TIME, WANTS_NAME, WANTS_NUMBER = 1, 2, 4
_WANTS = {
    WANTS_TIME: re.compile(r"\W*(when|how long|since when|(in |on )?(which|what) (year|month|day|date))\b"),
    WANTS_NAME: re.compile(r"\W*((in|to|at|with) )?(where|who|whom|which)\b|.*\b(names?|called)\b"),
    WANTS_NUMBER: re.compile(r"\W*how (many|much|old|often)\b"),
}
_PAST = frozenset({"did", "was", "were", "had", "used", "before", "previous", "previously", "formerly", "originally"})
_FRAME = frozenset(terms_of(" ".join(FRAME_WORDS)))
_SPEAKER = re.compile(r"([^\W\d_]+)(?:['’]s\b)?(?: and\b|:)? ?")
_SELF = frozenset({"i", "my"})


class Query(NamedTuple):
    meaning: str
    """What to encode: the text without its speakers' names, which would match every turn of theirs."""
    terms: list[str]
    """Distinct."""
    name_terms: set[str]
    exact_terms: set[str]
    speakers: list[int]
    """The codes of the words that may name a speaker, in order."""
    wording: int
    wants: int
    days: Days | None
    is_about_now: bool


def read_query(text: str, today: date, names: Container[str] = ()) -> Query:
    """`names` are those of the bank's speakers, where there is one bank."""
    lowered = text[:MAX_CHARS].lower()
    listed = WORD.findall(lowered)
    words = set(listed)
    # Whoever capitalises at all capitalises names, and then "will" is not Will.
    capitalised = [word.lower() for word in WORD.findall(text[:MAX_CHARS]) if not word.islower()]
    candidates = capitalised if len(capitalised) > 1 else listed
    named = [word for word in candidates if word in names]
    meaning, name_terms = text, set()
    if named:
        stripped = _SPEAKER.sub(lambda word: "" if word[1].lower() in named else word[0], text)
        if terms_of(stripped):
            meaning, name_terms = stripped, set(terms_of(" ".join(named)))
    terms = list(dict.fromkeys(terms_of(text)))
    if "?" in text:
        terms = [term for term in terms if term not in _FRAME] or terms
    days = days_in(lowered, words, today)
    return Query(
        meaning,
        terms,
        name_terms,
        set(exact_terms(text)),
        list(map(code_of, candidates if words.isdisjoint(_SELF) or named else [*candidates, "user"])),
        wording_of(text),
        sum([want for want, pattern in _WANTS.items() if pattern.match(lowered)]),
        days,
        days is None and words.isdisjoint(_PAST),
    )
