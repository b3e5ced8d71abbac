"""The benchmark's texts: LoCoMo's turns and questions, among the sentences of docstrings."""

import random
from itertools import count, cycle, islice
from pathlib import Path
from typing import NamedTuple

from loadtests.benchmark import prose
from loadtests.benchmark.bank import Bank
from loadtests.benchmark.rows import Row
from loadtests.locomo import read_conversations
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.settings import load_settings

MAX_ENCODED_ROWS = 10_000
FIRST_FRESH_NUMBER = 10**9


class Labelled(NamedTuple):
    question: str
    evidence: set[int]


class Corpus:
    def __init__(self, locomo: Path) -> None:
        self.encoder = TextEncoder(prepare_model(load_settings()), bulk=True)
        self._rows: list[Row] = []
        self._labelled: list[Labelled] = []
        for conversation in read_conversations(locomo):
            numbers = {turn["metadata"]["turn"]: n for n, turn in enumerate(conversation.turns, len(self._rows))}
            self._rows += [
                Row(number, turn["text"], f"{conversation.user_id}-{turn['run_id']}", turn["timestamp"])
                for number, turn in zip(numbers.values(), conversation.turns, strict=True)
            ]
            self._labelled += [
                Labelled(each.text, {numbers[turn] for turn in each.evidence}) for each in conversation.questions
            ]
        random.Random(0).shuffle(self._labelled)
        sentences = iter(prose.sentences())
        self._rows += map(Row, range(len(self._rows), MAX_ENCODED_ROWS), sentences)
        self._unstored, self._fresh_numbers = cycle(sentences), count(FIRST_FRESH_NUMBER)
        self.questions = [each.question for each in self._labelled]

    def bank(self, size: int) -> Bank:
        rows = self._rows[:size]
        return Bank(size, rows, self.encoder.documents([row.text for row in rows]))

    def labelled(self, size: int) -> list[Labelled]:
        """The questions whose evidence is all in a bank of that size."""
        return [each for each in self._labelled if max(each.evidence) < size]

    def text(self, least_chars: int = 1) -> str:
        """Sentences that no bank holds."""
        text = next(self._unstored)
        while len(text) < least_chars:
            text += f" {next(self._unstored)}"
        return text

    def fresh(self, rows: int, least_chars: int = 1) -> list[Row]:
        return [Row(number, self.text(least_chars)) for number in islice(self._fresh_numbers, rows)]
