"""Reads a bug report: what its words weigh, and the names, paths and messages in it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from serve_app.code.corpus import Scores
from serve_app.code.traces import mentions_in
from serve_app.language.terms import STOP_WORDS, terms_of
from serve_app.outlining import features

TITLE_CHARS = 250
TITLE_STRESS = 2
HALF_WEIGHT_AT_CHARS = 500
"""A report says what is wrong first. Logs and lists of versions come later."""
MAX_TERMS, MAX_NAMES, MAX_PHRASES = 400, 400, 2000

_TEMPLATE_HINT = re.compile(r"<!--(?:(?!<!--).){0,2000}?-->", re.DOTALL)
_URL_FOLDERS = re.compile(r"https?://\S{0,300}/")
_NOT_PROSE = re.compile(r"\s\s|\t|>>>|#|In \[|Out\[")
_NAME = re.compile(r"(?<!\w)([^\W\d]\w*+)(?=(?:\.|::)(\w+)|)")


class Report:
    def __init__(self, text: str) -> None:
        text = _TEMPLATE_HINT.sub(" ", text).strip()
        self.mentions = mentions_in(text)
        text = _URL_FOLDERS.sub(" ", text)
        lines = text.splitlines()
        self.names = _first(MAX_NAMES, _names_in(text))
        self.phrases = _first(MAX_PHRASES, (phrase for line in lines for phrase in features.phrases(line)))
        self.spellings: dict[str, str] = {}
        """For each term, the word that it first came from."""
        offsets: list[int] = []
        terms_by_word: dict[str, list[str]] = {}
        for word in features.WORD.finditer(text):
            if word[0] not in terms_by_word and len(offsets) < MAX_TERMS:
                terms_by_word[word[0]] = terms_of(word[0])
                for term in terms_by_word[word[0]]:
                    if term not in self.spellings:
                        self.spellings[term] = word[0]
                        offsets.append(word.start())
        self.terms = list(self.spellings)

        def counts(part: str) -> Scores:
            found = Counter(term for word in features.WORD.findall(part) for term in terms_by_word.get(word, ()))
            return np.array([found[term] for term in self.terms], np.float64)

        earliness = 1 / (1 + np.array(offsets, np.float64) / HALF_WEIGHT_AT_CHARS)
        in_title = counts(title_of(text)) > 0
        self.weights = earliness * _saturated(counts(text))
        self.stressed = self.weights + earliness * _saturated(counts(" ".join(_prose(lines)))) + TITLE_STRESS * in_title
        """With more on the title and on prose than on pasted code and output."""
        self.phrase_weights = np.array(list(map(_substance, self.phrases)), np.float64)


def title_of(text: str) -> str:
    return _TEMPLATE_HINT.sub(" ", text).strip().partition("\n")[0][:TITLE_CHARS]


def _first(limit: int, items: Iterable[str]) -> list[str]:
    return list(islice(dict.fromkeys(items), limit))


def _names_in(text: str) -> Iterator[str]:
    for name, member in _NAME.findall(text):
        yield name
        if member:
            yield f"{name}.{member}"


def _prose(lines: list[str]) -> Iterator[str]:
    fenced = False
    for line in lines:
        fenced ^= line.count("```") % 2 == 1
        if not fenced and not _NOT_PROSE.match(line):
            yield line


def _saturated(counts: Scores) -> Scores:
    return 3 * counts / (counts + 2)


def _substance(phrase: str) -> float:
    words = phrase.split()[-features.PHRASE_WORDS :]
    return (sum(len(word) > 1 and word not in STOP_WORDS for word in words) / len(words)) ** 2
