import math
import random
from collections import Counter
from datetime import date
from itertools import islice

import numpy as np
import pytest
import torch

from loadtests.texts import questions, statements
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.vectors import EncodedQuery, Passages
from serve_app.filters.grammar import Equals, View
from serve_app.kit.arrays import pack
from serve_app.kit.postings import joined
from serve_app.language.readings import bag_of
from serve_app.language.terms import terms_of
from serve_app.messages.census import combined
from serve_app.ranking.queries import read_query
from serve_app.search import keywords
from serve_app.search.cpu_vectors import CpuVectors
from serve_app.search.gpu_vectors import GpuVectors
from serve_app.search.index import SearchIndex
from serve_app.search.keywords import K1, B, KeywordIndex, KeywordMatch, term_weights
from serve_app.search.pool import Pool, Question
from tests.support.memories import memory

EVERYTHING = View()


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


def bm25(index: KeywordIndex, query: list[str], rows: list[int]) -> np.ndarray:
    lists = [index.lists.get(term, b"") for term in set(query)]
    weights = term_weights(list(map(len, lists)), index.passages)
    weighted = [(joined([lists[place]]), weight) for place, weight in weights.items()]
    return (
        KeywordMatch(weighted, np.array(index.lengths), index.total_length / index.passages)
        .by_term(np.array(rows))
        .sum(axis=1)
    )


def question(encoder: TextEncoder, text: str, top_k: int, view: View = EVERYTHING) -> Question:
    return Question(read_query(text, date(2026, 1, 1)), encoder.queries([text])[0], view, top_k)


def test_bm25_stays_exact_through_adds_and_removals() -> None:
    chance, index, documents = random.Random(0), KeywordIndex(), {}

    def words(most: int) -> list[str]:
        return [str(int(chance.paretovariate(0.7))) for _ in range(chance.randrange(most))]

    for _ in range(400):
        row = chance.randrange(min(60, len(index.lengths) + 1))
        if row in documents:
            del documents[row]
            index.remove(row)
        else:
            index.add([row], [bag_of(documents.setdefault(row, words(60)))])
        if documents:
            query = words(5)
            rows = sorted(documents)
            np.testing.assert_allclose(
                bm25(index, query, rows), textbook_bm25([documents[row] for row in rows], query), atol=1e-5
            )
    for row in documents:
        index.remove(row)
    assert index.ram_bytes == 0


@pytest.fixture(scope="module")
def corpus(encoder: TextEncoder) -> list[tuple[str, Passages]]:
    texts = list(islice(statements(3), 1500))
    return list(zip(texts, encoder.documents(texts), strict=True))


@pytest.mark.parametrize("team", [None, 1])
async def test_the_shortlist_finds_what_ranking_every_row_would(
    corpus: list, encoder: TextEncoder, team: int | None
) -> None:
    index = SearchIndex("ana", CpuVectors(384))
    for number, (text, passages) in enumerate(corpus):
        index.add([(memory(number, text, {"team": number % 3}), passages)])
        if number % 5 == 4:
            index.remove(f"mem_{number - 3}")
    view = View(None if team is None else Equals("metadata.team", [team]))
    batch = [question(encoder, text, 10, view) for text in islice(questions(3), 40)]

    shares = []
    for hits, whole in zip(
        await Pool([index]).search(batch), await Pool([index]).rank(batch, None, len(corpus)), strict=True
    ):
        assert len(whole.rows) == (1200 if team is None else 400)
        shares.append(np.mean([hit.strength >= np.sort(whole.strengths)[-10] - 1e-3 for hit in hits]))
    assert np.mean(shares) >= 0.99


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: CpuVectors(384), id="cpu"),
        pytest.param(lambda: GpuVectors(384, torch.device("cpu")), id="gpu logic"),
        pytest.param(lambda: GpuVectors(384, torch.device("cuda")), id="gpu", marks=pytest.mark.gpu),
    ],
)
async def test_many_banks_on_several_shards_score_as_one_bank_would(corpus: list, encoder: TextEncoder, make) -> None:
    whole, parts, chance = (
        SearchIndex("all", make()),
        [SearchIndex(f"user{n}", make()) for n in range(12)],
        random.Random(1),
    )
    for number, (text, passages) in enumerate(corpus[:600]):
        for index in (whole, parts[min(int(chance.expovariate(0.4)), 10)]):
            index.add([(memory(number, text, {"team": number % 3}), passages)])
            if number % 7 == 0:
                index.remove(f"mem_{number}")
    pools, view = [Pool(parts[:1]), Pool(parts[1:5]), Pool(parts[5:])], View(Equals("metadata.team", [0, 1]))

    for text in islice(questions(3), 15):
        asked = question(encoder, f"{text} It was before.", 5, view)
        [expected] = await Pool([whole]).search([asked])
        census = combined([await pool.census(asked.query.terms) for pool in pools])
        found = [(await pool.search([asked], census))[0] for pool in pools]
        best = sorted((hit.strength for hits in found for hit in hits), reverse=True)[:5]
        assert best == pytest.approx([hit.strength for hit in expected], abs=0.03)
        assert all(hit.memory.stated_us % 3 < 2 and hit.memory.stated_us % 7 for hits in found for hit in hits)


async def test_long_memories_do_not_crowd_out_the_rest() -> None:
    index, near, far = SearchIndex("ana", CpuVectors(2)), np.float32([1, 0]), np.float32([0, 1])
    for number in range(3):
        index.add(
            [
                (
                    memory(number, "x " * 200),
                    Passages([(2 * n, 2 * n + 2) for n in range(200)], pack(np.tile(near, (200, 1)))),
                )
            ]
        )
    for number in range(3, 9):
        index.add([(memory(number), Passages([(0, 4)], pack(far[None])))])

    [hits] = await Pool([index]).search(
        [Question(read_query("x", date(2026, 1, 1)), EncodedQuery(near, np.zeros((0, 16), np.uint8)), EVERYTHING, 7)]
    )
    assert [hit.memory.stated_us < 3 for hit in hits] == [True] * 3 + [False] * 4


@pytest.mark.parametrize(
    "query", ["ERR_4417", "PROJ-8842", "reconcile_ledger_v2", "invoiceMailer.ts", "Kraków Żabka", "烤鸭", "ราดหน้า"]
)
async def test_an_exact_term_puts_its_memory_first(corpus: list, encoder: TextEncoder, query: str) -> None:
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
        index.add([(memory(number, text), passages)])

    [[best]] = await Pool([index]).search([question(encoder, query, 1)])
    assert set(terms_of(query)) <= set(terms_of(best.memory.text))
