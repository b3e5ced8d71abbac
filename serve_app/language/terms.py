"""Turns text into keyword terms, the same way for memories and queries."""

import re
import unicodedata

import regex
import Stemmer

MAX_TERM_CHARS = 128

# Scripts written without spaces; and Hangul, whose particles stick to their words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]++"
_TOKEN_SHAPE = "({letters}(?:[-_./:@#]{{1,2}}{letters})*+)|({unspaced})"
_TOKEN = regex.compile(_TOKEN_SHAPE.format(letters=_LETTERS, unspaced=f"[{_UNSPACED}]++"), regex.V1)
# The same tokens, three times as fast.
_ASCII_TOKEN = re.compile(_TOKEN_SHAPE.format(letters="[A-Za-z0-9]++", unspaced="(?!)"))
_PART = regex.compile(r"[\p{L}\p{N}\p{M}]++")
_PATH_BREAK = regex.compile("[/:@#]")
_NAME_BREAK = regex.compile("[/:@#.]")
_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})")
_MAY_BE_EXACT = re.compile(r"[\d_]|\w[./:@#]\w|[a-z][A-Z]|[A-Z]{5}")
_EXACT = regex.compile(r"[\d_@#]|\w\w[.:]+\w|/.*/|\p{Ll}\p{Lu}|\p{Lu}{5}")
# Years, dates, times, small amounts and ordinals.
_ORDINARY = regex.compile(r"(19|20)\d\d(s|-\d\d-\d\d)?|\d\d?([:.]\d\d?)?(\p{L}{0,2}|-\p{L}+)")
_WORD_LIKE_CHARACTER = regex.compile(r"[\p{Han}\p{Hangul}]")
# Latin, Greek and Cyrillic accents; Hebrew and Arabic vowel points; soft hyphens and variation selectors.
_ACCENTS = regex.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\u00ad\ufe00-\ufe0f]+")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})

STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could d did do does doing for from had has
    have having he her hers him his how i if in into is it its just ll m me my of on or our ours re s she should
    so some such t than that the their theirs them then there these they this those to too ve very was we were
    what when where which while who whom whose why will with would you your yours""".split()  # noqa: SIM905
)
FRAME_WORDS = frozenset({"kind", "kinds", "type", "types", "many", "much", "mention", "mentioned", "likely", "often"})
"""They shape a question, and say nothing of its subject."""
# No cache: it would keep forgotten words.
_stem = Stemmer.Stemmer("english", 0).stemWord


def terms_of(text: str) -> list[str]:
    """Stemmed words; identifiers both whole and in parts; character pairs where there are no spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    terms: list[str] = []
    for word, unspaced in (_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text):
        if word in STOP_WORDS:
            continue
        if unspaced:
            terms += _character_terms(unspaced)
        elif word.isalpha() and (word.islower() or word.istitle()):
            _add_word(terms, word)
        else:
            _add_identifier(terms, word)
    return terms


def _fold(word: str) -> str:
    return (word.lower() if word.isascii() else word.casefold().translate(_PLAIN_LETTERS))[:MAX_TERM_CHARS]


def _add_word(terms: list[str], word: str) -> None:
    folded = _fold(word)
    if folded not in STOP_WORDS:
        terms.append(_stem(folded))


def _add_identifier(terms: list[str], identifier: str) -> None:
    parts = _PART.findall(identifier)
    if len(parts) > 1:
        # In src/app.retry_count, the whole, app.retry_count and retry_count are each a name.
        names = dict.fromkeys([identifier, *_PATH_BREAK.split(identifier), *_NAME_BREAK.split(identifier)])
        terms += [_fold(name) for name in names if name and name not in parts]
    for part in parts:
        _add_word(terms, part)
        humps = _HUMP.split(part)
        # More pieces than this make a hash or random token, whose pieces mean nothing.
        if 1 < len(humps) <= 6:
            for hump in humps:
                _add_word(terms, hump)


def _character_terms(run: str) -> list[str]:
    pairs = [run[start : start + 2] for start in range(len(run) - 1)]
    return [*pairs, *_WORD_LIKE_CHARACTER.findall(run)] if pairs else [run]


def exact_terms(query: str) -> list[str]:
    """The terms of the codes, numbers, file names and identifiers in it, which are meant to the letter."""
    if not _MAY_BE_EXACT.search(query):
        return []
    tokens = [word for word, _ in _TOKEN.findall(query) if _EXACT.search(word) and not _ORDINARY.fullmatch(word)]
    # A query that is all in capitals is only shouting.
    if query.isupper() and " " in query.strip():
        tokens = [token for token in tokens if not token.isalpha()]
    return [terms[0] for terms in map(terms_of, tokens) if terms]
