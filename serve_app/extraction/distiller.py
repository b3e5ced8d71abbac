"""Carries out one extraction: has the model read the stored turns, then puts its facts in their place."""

import asyncio
from collections.abc import Iterator

from msgspec.structs import replace

from serve_app.errors import NoCredentials, NotFound
from serve_app.extraction import prompts
from serve_app.extraction.prompts import Fact, Passage
from serve_app.extraction.repository import Job, Order
from serve_app.filters.grammar import CURRENT, AllOf, Equals, Filter, Not, Present, View
from serve_app.gateway.retries import with_retries
from serve_app.gateway.service import Gateway
from serve_app.governance.directory import ProjectDirectory
from serve_app.memories.reader import MemoryReader
from serve_app.memories.selection import Selection
from serve_app.memories.service import MemoryService
from serve_app.messages.banks import Asked
from serve_app.records.callers import Caller
from serve_app.records.changes import Add, Change, Distil
from serve_app.records.memory import TAG_FIELDS, Memory, Traits

MAX_TURNS_AT_ONCE = 20
KNOWN_PER_TURN, MAX_KNOWN, MAX_QUERY_CHARS = 10, 20, 2000


class Distiller:
    def __init__(
        self, gateway: Gateway, projects: ProjectDirectory, memories: MemoryService, reader: MemoryReader, chars: int
    ) -> None:
        self._gateway = gateway
        self._projects = projects
        self._memories = memories
        self._reader = reader
        self._chars_at_once = chars

    async def turns_of(self, order: Order) -> list[Memory]:
        """Those that are still stored."""
        return [record.memory for record in await self._reader.fetch(order.scope.reach(), order.turn_ids)]

    async def distil(self, job: Job) -> None:
        """Safe to repeat. A turn is hidden only in the commit that stores its facts."""
        while turns := [turn for turn in await self.turns_of(job.order) if not turn.traits.distilled]:
            try:
                for group in _groups(turns, self._chars_at_once):
                    await self._distil_group(job, group)
            except NotFound:
                # A turn was deleted or reworded while the model read it, so that reading is void.
                continue
            return

    async def _distil_group(self, job: Job, turns: list[Memory]) -> None:
        order, caller, size = job.order, Caller(job.order.scope.tenant_id), self._chars_at_once
        readings = [[Passage(turn, turn.text) for turn in turns]]
        if len(text := turns[0].text) > size:
            readings = [[Passage(turns[0], part)] for part in _parts(text, size)]
        changes: list[Change] = [Distil(order.scope, turn.id, turn.text) for turn in turns]
        for passages in readings:
            changes += [_as_add(fact, turns[0], order) for fact in await self._read(caller, order, passages)]
        await self._memories.write(caller, changes, categories=order.categories, event_id=job.event_id)

    async def _read(self, caller: Caller, order: Order, passages: list[Passage]) -> list[Fact]:
        known = await self._known(order, passages)
        rules = prompts.rules_for(order.steering, has_agent=bool(passages[0].turn.agent_id))
        material = prompts.material_for(passages, known)

        async def attempt() -> prompts.Answer:
            # Looked up each time, so that nothing more is sent once extraction has been turned off.
            model = (await self._projects.policy_of(caller, order.scope)).extraction_model
            if model is None:
                raise NoCredentials("The project no longer has an extraction model.")
            return await self._gateway.ask_for(prompts.Answer, caller, model, rules, material, prompts.FORMAT)

        return prompts.facts_in(await with_retries(attempt), passages, known)

    async def _known(self, order: Order, passages: list[Passage]) -> list[Memory]:
        """What the turns may supersede: the same user's earlier memories with the same agent and app, in any run."""
        first = passages[0].turn
        shared = TAG_FIELDS[:2] if order.scope.user_id else TAG_FIELDS
        same: list[Filter] = [
            Equals(name, [tag]) if (tag := getattr(first, name)) else Not(Present(name)) for name in shared
        ]
        selection = Selection(order.scope.reach(), View(AllOf([CURRENT, *same])))
        found = await asyncio.gather(
            *(self._reader.search(selection, Asked(text[:MAX_QUERY_CHARS], KNOWN_PER_TURN)) for _, text in passages)
        )
        hits = sorted((hit for hits in found for hit in hits), key=lambda hit: -hit.score)
        since_us = min(turn.stated_us for turn, _ in passages)
        earlier = (hit.memory for hit in hits if hit.memory.traits.sources or hit.memory.stated_us < since_us)
        return list({memory.id: memory for memory in earlier}.values())[:MAX_KNOWN]


def _groups(turns: list[Memory], max_chars: int) -> Iterator[list[Memory]]:
    group: list[Memory] = []
    for turn in turns:
        if group and (len(group) == MAX_TURNS_AT_ONCE or sum(len(each.text) for each in (*group, turn)) > max_chars):
            yield group
            group = []
        group.append(turn)
    yield group


def _parts(text: str, size: int) -> Iterator[str]:
    """Cut after a line or a sentence, where one ends in the second half."""
    start = 0
    while start < len(text):
        end = start + size
        if end < len(text):
            end = max(text.rfind(mark, start + size // 2, end) for mark in ("\n", ". ", "。")) + 1 or end
        yield text[start:end]
        start = end


def _as_add(fact: Fact, turn: Memory, order: Order) -> Add:
    """A fact lives where its turn does, with the same metadata, expiry and chosen categories."""
    given = turn.traits
    traits = Traits(expires_us=given.expires_us, immutable=given.immutable, inferred=True, sources=fact.sources)
    if not given.classified:
        traits = replace(traits, categories=given.categories)
    agent_id, app_id, run_id = turn.tags
    add = Add(order.scope, fact.text, "fact", turn.metadata_json, agent_id, app_id, run_id, order.timestamp_us, traits)
    return replace(add, supersedes=fact.supersedes)
