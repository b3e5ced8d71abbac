import asyncio
import random

import numpy as np
import pytest
from msgspec.structs import replace

from serve_app.encoding.vectors import Passages
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.grammar import ALWAYS, Compares, During, Equals, Not, Present, View
from serve_app.kit.gaps import Gaps
from serve_app.kit.times import EARLIEST_US, LATEST_US
from serve_app.records.memory import Memory, Traits
from serve_app.search.cpu_vectors import CpuVectors
from serve_app.search.index import SearchIndex
from serve_app.shard import disposal
from tests.support.cluster import eventually
from tests.support.memories import memory

CONDITIONS = [
    ALWAYS,
    Equals("metadata.team", [1]),
    Present("metadata.rare"),
    Compares("metadata.rare", "lt", 50),
    Not(Compares("metadata.rank", "gte", 20)),
    During("metadata.day", [(EARLIEST_US, LATEST_US)]),
]


def metadata(chance: random.Random) -> dict[str, object]:
    shares = {"team": 0.9, "rank": 0.5, "rare": 0.1}
    numbers = {name: chance.randrange(3 if name == "team" else 99) for name in shares if chance.random() < shares[name]}
    return numbers | ({"day": "2024-05-01"} if chance.random() < 0.6 else {})


def encoded(number: int, chance: random.Random) -> tuple[Memory, Passages]:
    text = f"Ana: word{number % 7} and word{number}"
    spans = [(0, len(text))] if number % 5 else [(0, 10), (10, len(text))]
    traits = Traits(before=("What was it?",) * (number % 9 == 0))
    one = replace(memory(number, text, metadata(chance)), created_us=chance.randrange(40), traits=traits)
    return one, Passages(spans, np.full((len(spans), 4), number, np.int16))


def index_of(held: list[tuple[Memory, Passages]]) -> SearchIndex:
    index = SearchIndex("ana", CpuVectors(4))
    index.add(held)
    return index


async def seen_in(index: SearchIndex) -> list[object]:
    evaluator = Evaluator([index.fields])
    asked = [
        (View(each), count, before) for each in CONDITIONS for count in (5, 999) for before in (None, (20, "mem_3"))
    ]
    terms = {term: len(entries) for term, entries in index.keywords.lists.items()}
    return [terms, index.vector_sum.tolist(), *[await evaluator.newest(*each) for each in asked]]


@pytest.mark.parametrize("seed", range(3))
async def test_after_bulk_removals_edits_and_adds_an_index_is_as_if_built_afresh(seed: int) -> None:
    chance = random.Random(seed)
    held = {each[0].id: each for each in (encoded(number, chance) for number in range(150))}
    index = index_of(list(held.values()))
    for step in range(1, 9):
        gone, gaps = chance.sample(sorted(held), chance.randrange(2, len(held) - 10)), Gaps()
        index.remove(*gone[::2], gaps=gaps)
        index.remove(*gone[1::2], gaps=gaps)
        await gaps.close()
        held = {name: each for name, each in held.items() if name not in gone}
        for name in chance.sample(sorted(held), 10):
            edited = replace(
                held[name][0], metadata_json=memory(0, "", metadata(chance)).metadata_json, created_us=step
            )
            held[name] = edited, held[name][1]
            index.edit(edited)
        assert await seen_in(index) == await seen_in(index_of(list(held.values())))
        added = [encoded(step * 1000 + number, chance) for number in range(chance.randrange(10, 150))]
        index.add(added)
        held |= {each[0].id: each for each in added}
        assert await seen_in(index) == await seen_in(index_of(list(held.values())))

    newest = sorted(((one.created_us, one.id) for one, _ in held.values()), reverse=True)
    assert await Evaluator([index.fields]).newest(View(), 5, newest[9]) == (len(held), newest[10:15])
    index.remove(*held, gaps=gaps)
    await gaps.close()
    assert (index.fields.ram_bytes, index.keywords.ram_bytes) == (0, 0)


async def test_a_discarded_index_stays_whole_for_its_last_reader_and_is_then_emptied(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    monkeypatch.setattr(disposal, "ITEMS_AT_ONCE", 4)
    index = index_of([encoded(number, random.Random(number)) for number in range(50)])
    before, contents = await seen_in(index), [index.fields.memories, index.fields.shelves, index.keywords.lists]
    disposal.free_in_slices(index)
    await asyncio.sleep(0.01)

    assert await seen_in(index) == before
    del index
    await eventually(lambda: not any(contents))
