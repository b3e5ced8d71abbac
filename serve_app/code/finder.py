"""Ranks chunks for a search: by meaning, by their words, and by their names."""

import numpy as np

from serve_app.code.corpus import Corpus, Scores, bm25, rarity
from serve_app.code.schemas import CodeResult
from serve_app.kit.arrays import Floats
from serve_app.messages.code import SearchCode
from serve_app.outlining import features

MEANING, ALL_WORDS, WORDS, SYMBOL_WORDS, NAME = 0.4, 0.2, 0.2, 0.08, 0.12
"""Each signal lies in 0 to 1, and these add up to 1."""
NOT_SOURCE = 0.8
"""Tests and documents repeat the words of the code that they are about, and should come after it."""
MAX_TERMS = 400


def find(corpus: Corpus, search: SearchCode, vector: Floats) -> list[CodeResult]:
    chunks, terms = len(corpus.file_of), list(dict.fromkeys(features.terms_in(search.query)))[:MAX_TERMS]
    matches = corpus.in_chunks(terms)
    worth = rarity(matches.holders_per_feature(len(terms)), chunks)
    total = worth.sum() or 1
    words, cosines = bm25(matches, np.ones(len(terms)), corpus.chunk_terms) / total, corpus.cosines(vector)
    scores = (
        # Until a chunk has its vector, its words stand in for it.
        MEANING * np.where(cosines, cosines.clip(0), words)
        + ALL_WORDS * matches.totals(worth / total, chunks) ** 2
        + WORDS * words
        + SYMBOL_WORDS * corpus.in_chunks(map(features.symbol_term, terms)).totals(worth / total, chunks)
        + NAME * _defines(corpus, search.query)
    )
    shares = np.where(corpus.is_source, 1, NOT_SOURCE)
    if search.language or search.path_prefix:
        shares *= [
            search.language in (None, file.language) and file.path.startswith(search.path_prefix)
            for file in corpus.files
        ]
    scores *= shares[corpus.file_of]
    return [
        corpus.files[file].result(row - corpus.first_chunks[file], float(scores[row]))
        for row, file in ((row, corpus.file_of[row]) for row in corpus.best_chunks(scores, search.top_k))
    ]


def _defines(corpus: Corpus, query: str) -> Scores:
    """1 where the query is the chunk's name, and little where that is one word of a sentence."""
    words = features.WORD.findall(query)[:MAX_TERMS]
    names = [query.strip().removesuffix("()").replace("::", "."), *words]
    worth = np.array([1, *(1 / len(words) for _ in words)])
    return corpus.in_chunks(map(features.definition, names)).totals(worth, len(corpus.file_of)).clip(max=1)
