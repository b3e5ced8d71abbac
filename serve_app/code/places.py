"""Matches the paths in a report, which are of another machine or a build, to a repository's files."""

import re
from collections.abc import Iterator
from posixpath import splitext
from typing import NamedTuple

from serve_app.code.corpus import Corpus
from serve_app.code.traces import Mention
from serve_app.outlining import features
from serve_app.outlining.languages import language_of

LOOSE_MATCH = 0.5

_INSTALLED = re.compile(
    r"(-packages|node_modules|[Ll]ib/python[\d.]*|/rustc|\.cargo|/pkg/mod|/go/src)/|^internal/.*js$"
)
_COMPILED_FROM = {"javascript": "typescript"}


class Place(NamedTuple):
    mention: Mention
    files: list[int]
    certainty: float
    """For each of the files."""


def places_of(corpus: Corpus, mentions: list[Mention]) -> Iterator[Place]:
    """Each mention leads to the files that share the longest end of its path."""
    endings = [features.path_endings(mention.path) for mention in mentions]
    holders = corpus.files_with({ending for each in endings for ending in each})
    for mention, own in zip(mentions, endings, strict=True):
        for dropped, ending in enumerate(own):
            if files := [file for file in holders.get(ending, ()) if _same_kind(mention.path, corpus.files[file].path)]:
                # The shortest path is the one with the least that the mention does not account for.
                depth = min(len(features.module_parts(corpus.files[file].path)) for file in files)
                shared = len(own) - dropped
                if not dropped or shared >= max(2, depth - 1):
                    yield Place(mention, files, 1 / len(files))
                elif not _INSTALLED.search(mention.path):
                    # Another package's `utils.py` is no sign of this one's.
                    yield Place(mention, files, (1 if shared == depth else LOOSE_MATCH) / len(files))
                break


def _same_kind(mentioned: str, path: str) -> bool:
    return splitext(mentioned)[1] == splitext(path)[1] or _COMPILED_FROM.get(language_of(mentioned)) == language_of(
        path
    )
