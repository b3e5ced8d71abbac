"""What ranking needs to know of a memory, read once from its words and kept as a row of integers."""

import re
from typing import NamedTuple

from serve_app.kit.times import as_datetime
from serve_app.language.periods import days_in
from serve_app.memories.records import Memory

# The columns of a bank's table. The first four lead to other rows, by their distance; 0 is none.
HEAD, PREVIOUS, NEXT, ASIDE, SESSION, SPEAKER, DAY, TOLD_FIRST, TOLD_LAST, FLAGS, SELF_WORDS, NAMES, WORDING = range(13)
COLUMNS = 13
# The flags. An aside is a row for the assistant's turns around a memory, and is never a result itself.
ASKS, TELLS_TIME, HAS_NUMBER, TELLS_CHANGE, IS_ASIDE, PRAISED, FLAGGED, CONDEMNED = (1 << place for place in range(8))
SUPERSEDED = 1 << 8

MAX_CHARS = 1000
WORD = re.compile(r"[^\W_]+")
_PREFIX = re.compile(r"([^\W\d_a-z][^\W\d_]{0,23})(?: [^\W\d_a-z][\w.'-]{0,23}){0,2}[:：]\s")
_LABELS = frozenset(
    """note notes todo fixme decision decided fact bug fix error warning info debug tip reminder update status summary
    title subject task issue rule important example result reason context lesson convention preference""".split()  # noqa: SIM905
)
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
_FEEDBACK = {None: 0, "POSITIVE": PRAISED, "NEGATIVE": FLAGGED, "VERY_NEGATIVE": CONDEMNED}


class Speaker(NamedTuple):
    name: str
    """Its first word, in lower case."""
    is_named: bool


def speaker_of(memory: Memory) -> Speaker | None:
    """`None` for a memory that stands alone, and is not a turn of a conversation."""
    traits = memory.traits
    if traits.name and (word := WORD.search(traits.name)):
        return Speaker(word[0].lower(), is_named=True)
    if (prefix := _PREFIX.match(memory.text)) and (name := prefix[1].lower()) not in _LABELS:
        return Speaker(name, is_named=name not in ("user", "assistant"))
    # Outside a run, one user's turns are as likely to be separate facts.
    if traits.role and (memory.run_id or not traits.inferred):
        return Speaker(traits.role, is_named=False)
    return None


def code_of(key: object) -> int:
    """Fits a column, and is never 0. It holds within one process."""
    return hash(key) & 0x7FFFFFFF | 1


def wording_of(text: str) -> int:
    """The same for texts that differ only in their speaker's prefix, letter case, spacing and final marks."""
    start = prefix.end() if (prefix := _PREFIX.match(text)) else 0
    body = text[start : start + MAX_CHARS]
    return code_of(" ".join(body.lower().split()).rstrip(".!") or body)


def cues_of(memory: Memory, text: str, speaker: Speaker | None, session: int) -> list[int]:
    """For one of its passages, with no links yet."""
    text, day = text[:MAX_CHARS], as_datetime(memory.created_us).date()
    lowered = text.lower()
    listed = WORD.findall(lowered)
    words = set(listed)
    told = days_in(lowered, words, day)
    flags = (
        ASKS * ("?" in text or "？" in text)
        | TELLS_TIME * (told is not None or not words.isdisjoint(_TIME))
        | HAS_NUMBER * bool(_DIGIT.search(text) or not words.isdisjoint(_NUMBERS))
        | TELLS_CHANGE * bool(not words.isdisjoint(_CHANGE_WORDS) and CHANGE.search(text))
        | _FEEDBACK[memory.traits.feedback]
        | SUPERSEDED * bool(memory.traits.superseded_by)
    )
    who = code_of(speaker.name) if speaker else 0
    self_words = sum(map(_SELF.__contains__, listed)) if speaker else 0
    first, last, _ = told or (0, 0, False)
    names, links = len(_INNER_CAPITAL.findall(text)), [0, 0, 0, 0]
    return [*links, session, who, day.toordinal(), first, last, flags, self_words, names, wording_of(memory.text)]
