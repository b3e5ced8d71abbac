"""Real text and code, read at run time from packages that Retentive depends on."""

import random
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

PACKAGES = ("sympy", "torch", "scipy", "sklearn", "networkx", "numpy", "sqlalchemy")
_DOCSTRING = re.compile(r'"""(.*?)"""', re.S)
_SENTENCE = re.compile(r"[A-Z][a-z]*(?:,? [A-Za-z'-]+){5,40}\.")


def _sources() -> Iterator[tuple[str, str]]:
    installed = Path(sysconfig.get_path("purelib"))
    for package in PACKAGES:
        for file in sorted((installed / package).rglob("*.py")):
            yield file.relative_to(installed).as_posix(), file.read_text(errors="replace")


def sentences_in(source: str) -> list[str]:
    return [found for text in _DOCSTRING.findall(source) for found in _SENTENCE.findall(" ".join(text.split()))]


def sentences() -> list[str]:
    """Distinct, and in a fixed random order."""
    distinct = sorted({sentence for _, source in _sources() for sentence in sentences_in(source)})
    random.Random(0).shuffle(distinct)
    return distinct


def repository(lines: int) -> dict[str, str]:
    """Documented source files by path, with that many lines in all."""
    files = {}
    for path, source in _sources():
        if lines and sentences_in(source):
            kept = source.splitlines(keepends=True)[:lines]
            files[path], lines = "".join(kept), lines - len(kept)
    return files
