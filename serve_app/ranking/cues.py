"""What ranking needs to know of a memory, kept as a row of integers."""

from datetime import date

from msgspec import Struct

from serve_app.kit.times import DAY_US, EPOCH
from serve_app.language.periods import days_of
from serve_app.language.readings import TELLS_TIME, WORD, Reading, prefix_of
from serve_app.records.memory import Memory

# The columns of a bank's table. The first four lead to other rows, by their distance; 0 is none.
HEAD, PREVIOUS, NEXT, ASIDE, SESSION, SPEAKER, DAY, TOLD_FIRST, TOLD_LAST, FLAGS, SELF_WORDS, NAMES, WORDING = range(13)
COLUMNS = 13
# The flags, after a reading's. An aside is a row for the assistant's turns around a memory, and is never a result.
IS_ASIDE, PRAISED, FLAGGED, CONDEMNED, SUPERSEDED = (1 << place for place in range(4, 9))

_LABELS = frozenset(
    """note notes todo fixme decision decided fact bug fix error warning info debug tip reminder update status summary
    title subject task issue rule important example result reason context lesson convention preference""".split()  # noqa: SIM905
)
_FEEDBACK = {None: 0, "POSITIVE": PRAISED, "NEGATIVE": FLAGGED, "VERY_NEGATIVE": CONDEMNED}
_EPOCH_DAY = EPOCH.toordinal()


class Speaker(Struct, gc=False):
    name: str
    """Its first word, in lower case."""
    is_named: bool


def speaker_of(memory: Memory, reading: Reading | None = None) -> Speaker | None:
    """`None` for a memory that stands alone, and is not a turn of a conversation."""
    traits = memory.traits
    if traits.name and (word := WORD.search(traits.name)):
        return Speaker(word[0].lower(), True)
    if (name := reading.prefix if reading else prefix_of(memory.text)) and name not in _LABELS:
        return Speaker(name, name not in ("user", "assistant"))
    # Outside a run, one user's turns are as likely to be separate facts.
    if traits.role and (memory.run_id or not traits.inferred):
        return Speaker(traits.role, False)
    return None


def code_of(key: object) -> int:
    """Fits a column, and is never 0. It holds within one process."""
    return hash(key) & 0x7FFFFFFF | 1


def cues_of(memory: Memory, reading: Reading, head: int, speaker: Speaker | None, session: int) -> tuple[int, ...]:
    """For one of its passages, with no links yet but that to the first."""
    day, first, last = memory.created_us // DAY_US + _EPOCH_DAY, 0, 0
    flags = reading.flags | _FEEDBACK[memory.traits.feedback] | (SUPERSEDED if memory.traits.superseded_by else 0)
    if reading.date_phrase and (told := days_of(reading.date_phrase, date.fromordinal(day))):
        first, last, flags = told.first, told.last, flags | TELLS_TIME
    who, self_words = (code_of(speaker.name), reading.self_words) if speaker else (0, 0)
    return head, 0, 0, 0, session, who, day, first, last, flags, self_words, reading.names, reading.wording
