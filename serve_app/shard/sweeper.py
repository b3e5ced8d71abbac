"""Writes that a filter aims, and not a list of ids: deleting what matches, and consolidating."""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from serve_app.consolidation.duplicates import duplicates_among
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.grammar import View
from serve_app.kit.pacing import paced
from serve_app.messages.banks import Consolidate, Sweep
from serve_app.records.changes import Cause
from serve_app.records.memory import Memory
from serve_app.shard.bank import Bank, reading
from serve_app.shard.cache import BankCache
from serve_app.shard.steps import Discard, Job, Merge, Step
from serve_app.shard.touring import groups_of, tour
from serve_app.shard.writer import Writer

STEPS_PER_COMMIT = 2000


class Sweeper:
    def __init__(self, cache: BankCache, writer: Writer) -> None:
        self._cache = cache
        self._writer = writer

    async def sweep(self, request: Sweep) -> int:
        started_at, change = time.perf_counter(), Discard(request.traceless)

        async def visit(group: list[Bank]) -> int:
            matches = await self._matching(group, request.view)
            steps = (Step(bank, memory.id, change) for bank, memories in matches.items() for memory in memories)
            return await self._write(steps, request.cause, started_at)

        return sum(await tour(self._cache, groups_of(request.banks, self._cache), visit))

    async def consolidate(self, request: Consolidate) -> tuple[int, int]:
        started_at = time.perf_counter()

        async def visit(group: list[Bank]) -> tuple[int, int]:
            matches = await self._matching(group, request.view)
            pairs = {bank: await duplicates_among(matches[bank], bank.index, request.threshold) for bank in matches}
            steps = (Step(bank, pair[0].id, Merge(*pair)) for bank in pairs for pair in pairs[bank])
            merged = await self._write(steps, request.cause, started_at)
            return merged, sum(map(len, matches.values())) - merged

        counts = await tour(self._cache, groups_of(request.banks, self._cache), visit)
        return sum(merged for merged, _ in counts), sum(remaining for _, remaining in counts)

    async def _matching(self, group: list[Bank], view: View) -> dict[Bank, list[Memory]]:
        matches = defaultdict(list)
        async with reading(group):
            found = await Evaluator([bank.index.fields for bank in group]).matching(view)
        async for place, memory in paced(found):
            matches[group[place]].append(memory)
        self._cache.confirm(*group)
        return matches

    async def _write(self, steps: Iterator[Step], cause: Cause, started_at: float) -> int:
        """Returns how many memories changed. The steps are made as they are needed, since there may be millions."""
        changed = 0
        while some := [step async for step in paced(islice(steps, STEPS_PER_COMMIT))]:
            done = await self._writer.write(Job(some, cause, started_at))
            changed += sum([1 + each.linked for each in done if each.effect != "unchanged"])
        return changed
