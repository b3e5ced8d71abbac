"""What code is found by, the same for files and queries. Features are stored hashed, so this is part of the format."""

import re
from collections.abc import Iterator
from posixpath import splitext
from zlib import crc32

from serve_app.language.terms import terms_of

WORD = re.compile(r"\w{2,80}")
PHRASE_WORDS = 3
MAX_PATH_PARTS = 8
GIST_CHARS, GIST_WORDS = 1500, 40

_LITERAL = re.compile(r""""([^"\n]{12,400})"|'([^'\n]{12,400})'|`([^`\n]{12,400})`""")
_PLAIN_WORD = re.compile(r"[^\W\d_]+")
_HUMP = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|[^\W\d_a-zA-Z]{2,}")
_FOLDER_MODULES = ("__init__", "index", "mod")
_KEYWORDS = frozenset(
    """def self cls return func fn function const let var pub mut async await export import from class if else elif
    none true false nil null this""".split()  # noqa: SIM905
)


def hashed(feature: str) -> int:
    return crc32(feature.encode())


def definition(name: str) -> str:
    """Of the chunk that defines `name`, which may be `Owner.member`."""
    return f"def {name}"


def symbol_term(term: str) -> str:
    """Of a chunk whose symbol has this term."""
    return f"symbol {term}"


def path_term(term: str) -> str:
    return f"path {term}"


def module_parts(path: str) -> list[str]:
    """A path as code would import it: without its suffix, and as its folder if it stands for that."""
    parts = splitext(path)[0].split("/")
    return (parts[:-1] if len(parts) > 1 and parts[-1] in _FOLDER_MODULES else parts)[-MAX_PATH_PARTS:]


def terms_in(text: str) -> list[str]:
    return [term for word in WORD.findall(text) for term in terms_of(word)]


def path_endings(path: str) -> list[str]:
    """Longest first."""
    parts = module_parts(path)
    return [f"module {'/'.join(parts[start:])}" for start in range(len(parts))]


def path_features(path: str) -> list[str]:
    return [*path_endings(path), *map(path_term, terms_in(" ".join(module_parts(path))))]


def phrases(text: str) -> list[str]:
    words = _PLAIN_WORD.findall(text.lower())
    return ["say " + " ".join(words[start : start + PHRASE_WORDS]) for start in range(len(words) - PHRASE_WORDS + 1)]


def literal_phrases(code: str) -> Iterator[str]:
    """The runs of words in its strings, by which an error message leads to where it is raised."""
    for literal in map("".join, _LITERAL.findall(code)):
        if " " in literal:
            yield from phrases(literal)


def gist_of(symbol: str, code: str) -> str:
    """What is encoded of a chunk: its name and first distinct words. Punctuation would use most of the tokens."""
    words = dict.fromkeys(map(str.lower, _HUMP.findall(f"{symbol} {code[:GIST_CHARS]}")))
    return " ".join([word[:24] for word in words if word not in _KEYWORDS][:GIST_WORDS])
