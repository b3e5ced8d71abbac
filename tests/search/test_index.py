import math
import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch

from loadtests.texts import questions, statements
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.vectors import Passages
from serve_app.filters.grammar import Equals
from serve_app.kit.arrays import PACKED_ONE, pack
from serve_app.search import keywords
from serve_app.search.cpu_vectors import CpuVectors
from serve_app.search.gpu_vectors import GpuVectors
from serve_app.search.index import Question, SearchIndex
from serve_app.search.keywords import K1, B, KeywordIndex
from serve_app.search.ranking import focus, fuse
from serve_app.search.terms import terms_of
from tests.support.memories import memory


def textbook_bm25(documents: list[list[str]], query: list[str]) -> np.ndarray:
    mean_length = sum(map(len, documents)) / len(documents)
    counts, scores, ideal = list(map(Counter, documents)), np.zeros(len(documents)), 0.0
    for term in set(query):
        containing = max(1, sum(term in count for count in counts))
        weight = math.log(1 + (len(documents) - containing + 0.5) / (containing + 0.5))
        ideal += weight
        for row, count in enumerate(counts):
            if frequency := min(count[term], keywords.MAX_COUNT):
                scores[row] += (
                    weight * frequency * (K1 + 1) / (frequency + K1 * (1 - B + B * len(documents[row]) / mean_length))
                )
    return scores / (ideal or 1)


@pytest.mark.parametrize("scan_entries", [0, 30, 4096])
def test_bm25_stays_exact_through_adds_and_removals(monkeypatch: pytest.MonkeyPatch, scan_entries: int) -> None:
    monkeypatch.setattr(keywords, "SCAN_ENTRIES", scan_entries)
    chance, index, documents = random.Random(0), KeywordIndex(), {}

    def words(most: int) -> list[str]:
        return [str(int(chance.paretovariate(0.7))) for _ in range(chance.randrange(most))]

    for _ in range(400):
        row = chance.randrange(60)
        if row in documents:
            index.remove(row, documents.pop(row))
        else:
            index.add(row, documents.setdefault(row, words(60)))
        if documents:
            query = words(5)
            scores = index.match(query).scores(np.array(list(documents)))
            np.testing.assert_allclose(scores, textbook_bm25(list(documents.values()), query), atol=1e-5)
    for row, terms in documents.items():
        index.remove(row, terms)
    assert index.ram_bytes == 0


@pytest.fixture(scope="module")
def corpus(encoder: TextEncoder) -> list[tuple[str, Passages]]:
    texts = list(islice(statements(3), 1500))
    return list(zip(texts, encoder.documents(texts), strict=True))


@pytest.mark.parametrize("team", [None, 1])
@pytest.mark.parametrize(
    "make", [lambda: CpuVectors(384), lambda: GpuVectors(384, torch.device("cpu"))], ids=["cpu", "gpu logic"]
)
async def test_fused_search_agrees_with_brute_force(corpus: list, encoder: TextEncoder, make, team: int | None) -> None:
    index, live = SearchIndex("ana", make()), {}
    for number, (text, passages) in enumerate(corpus):
        index.add(memory(number, text, {"team": number % 3}), passages)
        live[number] = text, passages.vectors[0]
        if number % 5 == 4:
            index.remove(f"mem_{number - 3}")
            del live[number - 3]
    vectors, documents = (
        np.array([vector for _, vector in live.values()]),
        [terms_of(text) for text, _ in live.values()],
    )
    asked = list(islice(questions(3), 40))
    allowed = await index.allowed_rows(None if team is None else Equals("metadata.team", [team]))
    batch = [
        Question(vector, terms_of(text), allowed, 10)
        for text, vector in zip(asked, encoder.queries(asked), strict=True)
    ]

    shares = []
    for question, hits in zip(batch, index.search(batch), strict=True):
        similarities = vectors @ focus(question.vector, vectors.sum(axis=0, dtype=float), len(live)) / PACKED_ONE
        scores = dict(zip(live, fuse(similarities, textbook_bm25(documents, question.terms)), strict=True))
        best = sorted((number for number in live if team in (None, number % 3)), key=scores.get, reverse=True)[:10]
        assert [hit.score for hit in hits] == pytest.approx([scores[hit.memory.stated_us] for hit in hits], abs=1e-3)
        shares.append(np.mean([scores[hit.memory.stated_us] >= scores[best[-1]] - 1e-3 for hit in hits]))
    assert np.mean(shares) >= 0.99


def test_long_memories_do_not_crowd_out_the_rest() -> None:
    index, near, far = SearchIndex("ana", CpuVectors(2)), np.float32([1, 0]), np.float32([0, 1])
    for number in range(3):
        index.add(
            memory(number, "x " * 200),
            Passages([(2 * n, 2 * n + 2) for n in range(200)], pack(np.tile(near, (200, 1)))),
        )
    for number in range(3, 9):
        index.add(memory(number), Passages([(0, 4)], pack(far[None])))

    [hits] = index.search([Question(near, ["x"], None, 7)])
    assert [hit.memory.id for hit in hits] == [f"mem_{number}" for number in (2, 1, 0, 8, 7, 6, 5)]


@pytest.mark.parametrize(
    "query", ["ERR_4417", "PROJ-8842", "reconcile_ledger_v2", "invoiceMailer.ts", "Kraków Żabka", "烤鸭", "ราดหน้า"]
)
def test_an_exact_term_puts_its_memory_first(corpus: list, encoder: TextEncoder, query: str) -> None:
    planted = [
        *(f"The worker crashed with ERR_{code} again" for code in (4417, 4471, 7144)),
        *(f"Ticket PROJ-{number} is blocked" for number in (8842, 8824, 884)),
        *(f"We call {name} nightly" for name in ("reconcile_ledger_v2", "reconcile_ledger", "ledger_reconcile_v2")),
        "The bug is in src/invoiceMailer.ts",
        "The bug is in src/mailer/invoice.ts",
        "Lunch at Zabka in Krakow",
        "上周我们在北京吃了烤鸭",
        "上周我们在上海吃了小笼包",
        "เมื่อวานกินราดหน้าอร่อยมาก",
        "วันนี้อากาศดีมาก",
    ]
    index = SearchIndex("ana", CpuVectors(384))
    for number, (text, passages) in enumerate([*corpus[:300], *zip(planted, encoder.documents(planted), strict=True)]):
        index.add(memory(number, text), passages)

    [[best]] = index.search([Question(encoder.queries([query])[0], terms_of(query), None, 1)])
    assert set(terms_of(query)) <= set(terms_of(best.memory.text))
