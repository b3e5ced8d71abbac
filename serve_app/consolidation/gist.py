"""What a text says, less the ways of putting it that are known to make no difference.

Vectors place "enabled" next to "disabled", and "Ann pays Bo" next to "Bo pays Ann". No list of opposites could be
complete, so the rule runs the other way: any difference counts, unless it is named here.
"""

import unicodedata
from collections.abc import Callable
from functools import lru_cache

import regex

MAX_WORDS_KEPT = 2**16

_TOKEN = regex.compile(
    r"[\p{L}\p{M}\p{N}]+(?:[^\s\p{L}\p{M}\p{N}\p{Han}。，、！？]+[\p{L}\p{M}\p{N}]+)*|\.\d+|![\w=(]+|\S"
)
_MUTE_MARKS = frozenset('.,;!"“”„。、！，')
_FILLERS = frozenset(
    {"a", "an", "the", "really", "very", "truly", "absolutely", "definitely", "totally", "actually", "please"}
)
_KEEP_A_FILLER_BEFORE = frozenset({"few", "little", "and", "or", "is"})
_NEGATIONS = frozenset({"not", "no", "never"})
_CLIPPED = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will"}
_SPELLED_OUT = {
    "can't": ["can", "not"],
    "cannot": ["can", "not"],
    "won't": ["will", "not"],
    "&": ["and"],
    **{f"{subject}'s": [subject, "is"] for subject in ("it", "he", "she", "that", "there")},
}
_SYNONYMS = {
    word: words[0]
    for words in map(
        str.split,
        (
            "like love enjoy adore",
            "likes loves enjoys adores",
            "dislike hate",
            "dislikes hates",
            "live reside",
            "lives resides",
            "favorite favourite",
            "color colour",
            "bought purchased",
            "called named",
            "movie film",
            "movies films",
            "big large",
            "kids children",
            "mother mom mum",
            "father dad",
        ),
    )
    for word in words
}
_PREPOSITIONS = frozenset({"in", "on", "at", "every", "during", "since", "last", "next"})
_SUBJECTS = frozenset({"i", "we", "he", "she", "they", "user"})


def gist_of(text: str) -> tuple[str, ...]:
    tokens = _TOKEN.findall(unicodedata.normalize("NFC", text).replace("’", "'"))
    # Within a text, a capital may make a name or a label of a word: "Love", "plan A".
    one_case = text.isupper() or text.istitle()
    words: list[str] = []
    for place, token in enumerate(tokens):
        if token in _MUTE_MARKS:
            continue
        word = token.casefold() if _is_plain_word(token) else token
        if token != word and place and not one_case and (word in _FILLERS or word in _SYNONYMS):
            words.append(word.upper())
        elif word not in _FILLERS or _filler_matters(words, tokens[place + 1 : place + 2]):
            words += _spelled_out(_SYNONYMS.get(word, word))
    return tuple(_in_one_order(words))


def fingerprint_of(gist: tuple[str, ...]) -> int:
    """Blind to all that a word takes from those around it: its place, its case, and whether it is a filler."""
    return sum([hash(_SYNONYMS.get(word, word)) for word in map(str.casefold, gist) if word not in _FILLERS])


def fingerprinter() -> Callable[[str], int]:
    """Makes a quick way to the fingerprint of a text's gist, which reads each distinct word once and holds on to it."""
    of_word = lru_cache(MAX_WORDS_KEPT)(lambda word: fingerprint_of(gist_of(word)))
    return lambda text: sum(map(of_word, text.split(" ")))


def _is_plain_word(token: str) -> bool:
    letters = token.replace("'", "")
    return letters.isalpha() and (letters[1:].islower() or letters.isupper() or len(letters) == 1)


def _filler_matters(before: list[str], after: list[str]) -> bool:
    if not after or after[0] in _MUTE_MARKS or after[0] in _KEEP_A_FILLER_BEFORE:
        return True
    return bool(before) and before[-1] in _NEGATIONS


def _spelled_out(word: str) -> list[str]:
    if word in _SPELLED_OUT or "'" not in word:
        return _SPELLED_OUT.get(word, [word])
    return next(([word.removesuffix(end), full] for end, full in _CLIPPED.items() if word.endswith(end)), [word])


def _in_one_order(words: list[str]) -> list[str]:
    """ "On Mondays I swim" is "I swim on Mondays", and "Blue is my colour" is "My colour is blue"."""
    subjects = [place for place, word in enumerate(words) if word in _SUBJECTS]
    if words and words[0] in _PREPOSITIONS and len(subjects) == 1:
        return words[subjects[0] :] + words[: subjects[0]]
    if words.count("is") == 1 and words.count("my") == 1 and words[0] != "is":
        middle = words.index("is")
        if words[middle + 1 : middle + 2] == ["my"]:
            return [*words[middle + 1 :], "is", *words[:middle]]
    return words
