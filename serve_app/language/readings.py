"""All that search and ranking take from a passage's words. It is stored, so that loading a bank reads no text."""

import re
import zlib
from collections import Counter

import Stemmer
from msgspec import Struct

from serve_app.language.periods import DatePhrase, date_phrase_in
from serve_app.language.terms import terms_of

READER = f"1/{Stemmer.version()}"
"""Raise the number when a text would be read differently. Readings stored by another reader are made anew."""

ASKS, TELLS_TIME, HAS_NUMBER, TELLS_CHANGE = (1 << place for place in range(4))
MAX_CHARS = 1000
MAX_COUNT = 15
WORD = re.compile(r"[^\W_]+")
_PREFIX = re.compile(r"([^\W\d_a-z][^\W\d_]{0,23})(?: [^\W\d_a-z][\w.'-]{0,23}){0,2}[:：]\s")
_INNER_CAPITAL = re.compile(r"[^.!?:\s] [A-Z][a-z]")
_SELF = frozenset({"i", "my", "me", "we", "our"})
_TIME = frozenset({"recently", "since", "years", "months", "weeks", "days"})
_NUMBERS = frozenset({"two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twice"})
_DIGIT = re.compile(r"\d")
_CHANGE_VERBS = """moved relocated switched changed migrated replaced upgraded downgraded renamed rescheduled postponed
    became joined hired quit stopped""".split()  # noqa: SIM905
_CHANGE_WORDS = frozenset({*_CHANGE_VERBS, "now", "new", "longer", "anymore", "instead"})
CHANGE = re.compile(
    r"(?:^|[.!?:] )(?P<lead>(?:[^\s.!?:]+ ){0,6}?)"
    rf"(?:(?P<verb>{'|'.join(_CHANGE_VERBS)})|no longer|anymore|instead|now|(?:my|our|a) new)\b",
    re.IGNORECASE,
)
"""A word of change near the start of a sentence, where it is likely to be the point of it."""

Span = tuple[int, int]


class Bag(Struct, array_like=True, gc=False):
    terms: str
    """Distinct, with a space between each two."""
    counts: bytes
    length: int


class Reading(Struct, array_like=True, gc=False):
    bag: Bag
    flags: int
    self_words: int
    names: int
    date_phrase: DatePhrase | None
    wording: int
    prefix: str | None
    """These two are of the whole text."""


def readings_of(text: str, spans: list[Span]) -> list[Reading]:
    wording, prefix = wording_of(text), prefix_of(text)
    return [_reading_of(text[start:end], wording, prefix) for start, end in spans]


def prefix_of(text: str) -> str | None:
    """The first word of a name or label that opens the text, as in "Ana: hello", in lower case."""
    return prefix[1].lower() if (prefix := _PREFIX.match(text)) else None


def bag_of(terms: list[str]) -> Bag:
    counts = Counter(terms)
    return Bag(" ".join(counts), bytes([min(count, MAX_COUNT) for count in counts.values()]), len(terms))


def wording_of(text: str) -> int:
    """The same for texts that differ only in their speaker's prefix, letter case, spacing and final marks. Never 0."""
    start = prefix.end() if (prefix := _PREFIX.match(text)) else 0
    body = text[start : start + MAX_CHARS]
    return zlib.crc32((" ".join(body.lower().split()).rstrip(".!") or body).encode()) & 0x7FFFFFFF or 1


def _reading_of(passage: str, wording: int, prefix: str | None) -> Reading:
    text = passage[:MAX_CHARS]
    lowered = text.lower()
    listed = WORD.findall(lowered)
    words = set(listed)
    flags = (
        ASKS * ("?" in text or "？" in text)
        | TELLS_TIME * (not words.isdisjoint(_TIME))
        | HAS_NUMBER * bool(_DIGIT.search(text) or not words.isdisjoint(_NUMBERS))
        | TELLS_CHANGE * bool(not words.isdisjoint(_CHANGE_WORDS) and CHANGE.search(text))
    )
    self_words, names = sum(map(_SELF.__contains__, listed)), len(_INNER_CAPITAL.findall(text))
    return Reading(bag_of(terms_of(passage)), flags, self_words, names, date_phrase_in(lowered, words), wording, prefix)
