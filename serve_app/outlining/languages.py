"""What a file's path says of it: its language, and whether it is the product's own source."""

import re
from posixpath import splitext

_SUFFIXES = {
    "python": ".py .pyi .pyw",
    "typescript": ".ts .tsx .mts .cts",
    "javascript": ".js .jsx .mjs .cjs",
    "rust": ".rs",
    "go": ".go",
}
TEXT = "text"
LANGUAGES = (*_SUFFIXES, TEXT)
_LANGUAGE_OF = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_OTHER_SOURCE = re.compile(
    r"\.(c|h|cc|cpp|cxx|hpp|cu|m|mm|cs|java|kt|scala|swift|rb|php|pyx|lua|pl|r|jl|dart|exs?|erl|hs|ml|clj|zig|sh|sql"
    r"|vue|svelte)$",
    re.IGNORECASE,
)
_TEST = re.compile(
    r"(^|/)(tests?|testing|testdata|specs?|e2e|fixtures|__tests__|__mocks__)/"
    r"|(^|/)(test_[^/]*|conftest\.py|tests?\.\w+)$|(_test|[._]spec|\.test)\.\w+$"
)
_ASIDE = re.compile(
    r"(^|/)(docs?|examples?|samples|tutorials?|bench(es|marks?)?|vendor(ed)?|third_party|node_modules)/|\.min\.js$"
)


def language_of(path: str) -> str:
    return _LANGUAGE_OF.get(splitext(path)[1].lower(), TEXT)


def language_named(name: str) -> str:
    """A language may also be named by a suffix, as `ts` or `.py`."""
    return _LANGUAGE_OF.get("." + name.strip().lower().lstrip("."), name)


def is_source(path: str) -> bool:
    """As against tests, examples, other people's code, documents and data."""
    is_code = language_of(path) != TEXT or _OTHER_SOURCE.search(path)
    return bool(is_code) and not _TEST.search(path) and not _ASIDE.search(path)
