"""The parser and the indexed evaluator together, against the spec's rules applied to one record at a time."""

import asyncio
import json
import operator
from datetime import UTC, date, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.filters.analysis import required_tags, simplified
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.fields import FieldIndex
from serve_app.filters.grammar import Filter, View
from serve_app.filters.parser import parse_filter
from serve_app.kit.times import as_datetime
from serve_app.records.memory import Memory
from serve_app.settings import Settings
from tests.support.memories import memory

MISSING = object()
DEFAULTS = Settings()
ORDER = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
TIMES = ["1970-01-02", "1970-01-02T00:00:00Z", "1970-01-02T13:00:00+01:00", "1970-01-03"]

SCALARS = st.sampled_from([None, True, False, 0, 1, 1.0, 2.5, 2**70, "1", "ab", "AB", "b", ""])
VALUES = SCALARS | st.lists(SCALARS, max_size=2).map(lambda items: [item for item in items if type(item) is not float])
RECORDS = st.tuples(
    st.sampled_from(["Alpha beta", "beta"]),
    st.dictionaries(st.sampled_from("xy"), VALUES),
    st.sampled_from([0, 24, 36, 47, 48]).map(lambda hours: hours * 3_600_000_000),
    st.sampled_from([None, "bot", "other"]),
)


def operators(**operands: st.SearchStrategy) -> st.SearchStrategy:
    tests = st.one_of(st.tuples(st.just(name.rstrip("_")), operand) for name, operand in operands.items())
    return st.lists(tests, min_size=1, max_size=2).map(dict)


AGENTS, TIME, WORDS = (
    st.sampled_from(["bot", "none"]),
    st.sampled_from(TIMES),
    st.sampled_from(["a", "AB", "alpha", "beta"]),
)
BOUND = st.sampled_from([0, 1, 2.5, 2**70 - 1, 2**70, "ab", "B"])
ON_METADATA = (
    VALUES
    | st.just("*")
    | operators(eq=VALUES, ne=VALUES, in_=st.lists(VALUES, max_size=3), nin=st.lists(SCALARS, max_size=2))
    | operators(gt=BOUND, gte=BOUND, lt=BOUND, lte=BOUND, contains=WORDS | st.just(1), icontains=WORDS)
)
LEAVES = st.one_of(
    st.dictionaries(st.sampled_from("xyz"), ON_METADATA, max_size=2),
    st.fixed_dictionaries({"metadata": st.dictionaries(st.just("x"), ON_METADATA)}),
    st.fixed_dictionaries({"agent_id": AGENTS | st.just("*") | operators(ne=AGENTS, in_=st.lists(AGENTS))}),
    st.fixed_dictionaries(
        {"created_at": TIME | operators(gt=TIME, gte=TIME, lt=TIME, lte=TIME, ne=TIME, in_=st.lists(TIME))}
    ),
    st.fixed_dictionaries({"keywords": operators(contains=WORDS, icontains=WORDS)}),
)
FILTERS = st.recursive(
    LEAVES,
    lambda inner: st.dictionaries(
        st.sampled_from(["AND", "OR", "NOT"]), st.lists(inner, max_size=3), min_size=1, max_size=2
    ),
    max_leaves=6,
)


def same(left: object, right: object) -> bool:
    numbers = {type(left), type(right)} <= {int, float}
    return left == right if numbers else left is not MISSING and json.dumps(left) == json.dumps(right)


def passes(value: object, name: str, operand: object) -> bool:
    members = value if isinstance(value, list) else []
    if name in ("ne", "nin"):
        return not passes(value, "eq" if name == "ne" else "in", operand)
    if name == "in":
        return any(passes(candidate, "eq", option) for candidate in [value, *members] for option in operand)
    if isinstance(value, datetime):
        pair = (
            (value.date(), date.fromisoformat(operand))
            if len(operand) == 10
            else (value, datetime.fromisoformat(operand).astimezone(UTC))
        )
        return ORDER.get(name, operator.eq)(*pair)
    if name == "eq":
        return same(value, operand)
    if name in ORDER:
        return (type(value) is str if type(operand) is str else type(value) in (int, float)) and ORDER[name](
            value, operand
        )

    def fold(item: object) -> object:
        return item.lower() if name == "icontains" and isinstance(item, str) else item

    if isinstance(value, str):
        return isinstance(operand, str) and fold(operand) in fold(value)
    return any(same(fold(member), fold(operand)) for member in members)


def matches(record: Memory, source: dict) -> bool:
    own = {
        "agent_id": record.agent_id or MISSING,
        "created_at": as_datetime(record.created_us),
        "keywords": record.text,
    }
    fields = json.loads(record.metadata_json) | own

    def holds(key: str, test: object) -> bool:
        if key in ("AND", "OR", "NOT"):
            results = [matches(record, part) for part in test]
            return {"AND": all(results), "OR": any(results), "NOT": not any(results)}[key]
        if key == "metadata":
            return matches(record, test)
        value = fields.get(key, MISSING)
        if test == "*":
            return value is not MISSING and value is not None
        return all(passes(value, *pair) for pair in (test if isinstance(test, dict) else {"eq": test}).items())

    return all(holds(*entry) for entry in source.items())


def selected(memories: list[Memory], condition: Filter, removed: int = 0, banks: int = 1) -> list[int]:
    indexes = [FieldIndex(f"user{bank}" if bank else "ana") for bank in range(banks)]
    for number, record in enumerate(memories):
        indexes[number % banks].append(record)
    # The last removed row is filled again, as a bank reuses rows.
    for number in range(removed + 1):
        indexes[number % banks].remove(number // banks)
    indexes[removed % banks].add([(removed // banks, memories[removed])])
    over_the_link = msgspec.json.decode(msgspec.json.encode(condition), type=Filter)
    return sorted(record.stated_us for _, record in asyncio.run(Evaluator(indexes).matching(View(over_the_link))))


@settings(max_examples=500)
@given(st.lists(RECORDS, min_size=4, max_size=12), FILTERS, st.integers(0, 3), st.integers(1, 3))
def test_filters_select_what_a_naive_evaluator_does(records: list, source: dict, removed: int, banks: int) -> None:
    memories = [memory(row, *record[:3], agent_id=record[3]) for row, record in enumerate(records)]
    expected = [row for row in range(removed, len(memories)) if matches(memories[row], source)]
    condition = parse_filter(source, DEFAULTS)

    assert selected(memories, condition, removed, banks) == expected
    assert selected(memories, simplified(condition), removed, banks) == expected
    if (tags := required_tags(condition)) is not None:
        assert all(("agent_id", memories[row].agent_id) in tags for row in expected)


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        ({"runId": 7}, [0]),
        ({"session_id": " 7 "}, [0]),
        ({"run_id": None}, [1]),
        ({"memory_ids": ["mem_1", "mem_9"]}, [1]),
        ({"or": [{"text": "Second"}, {"x": 1}]}, [1]),
        ({"keywords": "FIR"}, [0]),
        ({"kind": "MEMORY", "user_id": "ana"}, [0, 1]),
        ({"kind": "own"}, []),
        ({"metadata": {"kind": "own"}}, [0]),
        ({"due": {"LTE": "2024-05-01"}}, [0]),
        ({"due": {"gt": "2024-05-01T21:30:00Z"}}, [1]),
    ],
)
def test_other_spellings_and_fields(source: dict, rows: list[int]) -> None:
    memories = [
        memory(0, "First", {"kind": "own", "due": "2024-05-01T23:00:00+02:00"}, run_id="7"),
        memory(1, "Second", {"due": "2024-05-02"}),
    ]

    assert selected(memories, parse_filter(source, DEFAULTS)) == rows
