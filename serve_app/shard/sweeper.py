"""Writes that a filter aims, and not a list of ids: deleting what matches, and consolidating."""

import time
from collections import defaultdict

from serve_app.consolidation.duplicates import duplicates_among
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.grammar import View
from serve_app.messages.banks import Consolidate, Sweep
from serve_app.records.changes import Cause, Done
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
            steps = [Step(bank, memory.id, change) for bank, memories in matches.items() for memory in memories]
            done = await self._write(steps, request.cause, started_at)
            return sum(1 + each.linked for each in done if each.effect == "deleted")

        return sum(await tour(self._cache, groups_of(request.banks, self._cache), visit))

    async def consolidate(self, request: Consolidate) -> tuple[int, int]:
        started_at = time.perf_counter()

        async def visit(group: list[Bank]) -> tuple[int, int]:
            matches = await self._matching(group, request.view)
            steps = [
                Step(bank, duplicate.id, Merge(duplicate, survivor))
                for bank, memories in matches.items()
                for duplicate, survivor in await duplicates_among(memories, bank.index, request.threshold)
            ]
            merged = sum(each.effect == "updated" for each in await self._write(steps, request.cause, started_at))
            return merged, sum(map(len, matches.values())) - merged

        counts = await tour(self._cache, groups_of(request.banks, self._cache), visit)
        return sum(merged for merged, _ in counts), sum(remaining for _, remaining in counts)

    async def _matching(self, group: list[Bank], view: View) -> dict[Bank, list[Memory]]:
        matches = defaultdict(list)
        async with reading(group):
            for place, memory in await Evaluator([bank.index.fields for bank in group]).matching(view):
                matches[group[place]].append(memory)
        self._cache.confirm(*group)
        return matches

    async def _write(self, steps: list[Step], cause: Cause, started_at: float) -> list[Done]:
        done = []
        for start in range(0, len(steps), STEPS_PER_COMMIT):
            done += await self._writer.write(Job(steps[start : start + STEPS_PER_COMMIT], cause, started_at))
        return done
