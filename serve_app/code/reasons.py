"""Says where in a suspected file to look, and why it is suspected."""

from collections.abc import Iterator

import numpy as np

from serve_app.code.corpus import Matches, Scores
from serve_app.code.evidence import Evidence

LEAST_QUOTE = 0.75
LEAST_DEFINITION = 0.2
MOST_LISTED = 3


def row_to_show(evidence: Evidence, file: int) -> int:
    held, rows = evidence.corpus.files[file], evidence.corpus.chunks_of(file)
    scores = evidence.chunk_words[rows] + evidence.chunk_meanings[rows] + evidence.chunk_symbols[rows] / 2
    scores += evidence.chunk_quotes[rows].clip(max=2) / 2
    place = evidence.frames.get(file) or evidence.named.get(file)
    if place is None:
        return int(scores.argmax())
    _, line, function, _ = place.mention
    named = [row for row, symbol in enumerate(held.symbols) if symbol.rpartition(".")[2] == function]
    # The trace may come from another version, whose lines have since moved.
    if line and (not named or held.row_at(line) in named):
        return held.row_at(line)
    return max(named or range(len(scores)), key=lambda row: scores[row])


def reason_for(evidence: Evidence, file: int) -> str:
    return " ".join(_sentences(evidence, file)) or "Its name or its meaning is near the report's."


def _sentences(evidence: Evidence, file: int) -> Iterator[str]:
    report, held = evidence.report, evidence.corpus.files[file]
    if place := evidence.frames.get(file):
        line = f", at line {place.mention.line}" if place.mention.line else ""
        if place is next(iter(evidence.frames.values())):
            yield f"The stack trace's innermost frame in this repository is here{line}."
        else:
            yield f"The stack trace passes through it{line}."
    elif file in evidence.named:
        yield "The report names this file."
    quotes = evidence.chunk_quotes[evidence.corpus.chunks_of(file)]
    if quotes.max() >= LEAST_QUOTE:
        symbol = held.symbols[int(quotes.argmax())]
        yield f"The report quotes a string {f'in `{symbol}`' if symbol else 'of this file'}."
    defined = evidence.definitions.where(evidence.definitions.holders == file)
    if names := [report.names[each] for each in _strongest(defined, defined.counts, LEAST_DEFINITION)]:
        yield f"It defines {_listed(names)}, which the report mentions."
    words = evidence.words.where(evidence.words.holders == file)
    worth = (report.stressed * evidence.word_rarity)[words.features] * words.counts / (words.counts + 1)
    if shared := [report.spellings[report.terms[each]] for each in _strongest(words, worth, 0)]:
        yield f"It shares {_listed(shared)} with the report."


def _strongest(matches: Matches, worth: Scores, least: float) -> list[int]:
    return list(matches.features[np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > least)]])


def _listed(words: list[str]) -> str:
    return ", ".join(f"`{word}`" for word in list(dict.fromkeys(words))[:MOST_LISTED])
