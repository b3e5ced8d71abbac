"""What a write does to one bank, worked out before anything is committed."""

from collections import Counter, defaultdict
from typing import NamedTuple

from serve_app.encoding.vectors import Passages
from serve_app.filters.entries import references_of
from serve_app.filters.grammar import REPLACED_BY, SOURCES, SUPERSEDED_BY, TURNS
from serve_app.kit.gaps import Gaps
from serve_app.kit.pacing import in_slices, paced
from serve_app.kit.times import now_us
from serve_app.records.changes import Add, Distil, Done, Edit, Effect, Rate, Remove, Restore
from serve_app.records.memory import PLAIN, RATED, TAG_FIELDS, Memory
from serve_app.records.rows import BankChange, ChangeType, EventRow, HistoryRow, TallyRow
from serve_app.shard import rules
from serve_app.shard.bank import Bank
from serve_app.shard.steps import Discard, Merge, Reencode, Step

ROWS_AT_ONCE = 16


class _Entry(NamedTuple):
    memory: Memory
    passages: Passages | None
    """`None` keeps the stored vectors."""


class Draft:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        self._entries: dict[str, _Entry | None] = {}
        self._references: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._history: defaultdict[str, list[HistoryRow]] = defaultdict(list)
        self.events: list[EventRow] = []
        # A version is a time that never repeats, so it also orders statements within the bank.
        self._version = bank.version

    def __bool__(self) -> bool:
        return bool(self._entries)

    def check(self, step: Step) -> None:
        rules.check(step, self._get(step.memory_id), now_us())

    def take(self, step: Step) -> Done:
        self._version = now = max(now_us(), self._version + 1)
        memory_id, old = step.memory_id, self._get(step.memory_id)
        match step.change:
            case Add() as add if old:
                new = rules.repeated(old, add, step.categories, now)
                if rules.shows_change(old, new):
                    self._note("UPDATE", old, new)
                self._supersede(add, memory_id)
                return self._put(new, None, "repeated")
            case Add() as add:
                self._supersede(add, memory_id)
                return self._revise(None, rules.added(memory_id, add, step.categories, now), step.passages)
            case Restore() as restore if rules.supersedes(restore, old):
                return self._revise(old, rules.restored(memory_id, restore, step.categories, now), step.passages)
            case Edit() as edit if old:
                return self._revise(old, rules.edited(old, edit, step.categories, now), step.passages)
            case Rate(feedback=feedback, reason=reason) if old:
                return self._put(rules.with_traits(old, feedback=feedback, feedback_reason=reason), None, "updated")
            case Distil() if old:
                return self._put(rules.with_traits(old, distilled=True), None, "updated")
            case Remove() if old:
                return self._remove(old, traceless=False)
            case Discard(traceless) if old:
                return self._remove(old, traceless)
            case Merge(duplicate, survivor) if old == duplicate and self._get(survivor.id) == survivor:
                return self._put(rules.with_traits(duplicate, replaced_by=survivor.id), None, "updated")
            case Reencode(text) if old and old.text == text:
                return self._put(old, step.passages, "updated")
        return Done(memory_id, "unchanged", old)

    async def seal(self, encoder_id: str) -> BankChange:
        bank = self.bank
        change = BankChange.of(bank.id, bank.scope, bank.epoch, bank.version, self._version)
        change.history, change.events = [row for rows in self._history.values() for row in rows], self.events
        if not bank.version:
            change.wrapped_key = bank.envelope.wrapped_key
        tallies: Counter[tuple[str, str]] = Counter()
        renewed = 0
        async for memory_id, entry in paced(self._entries.items()):
            stored = bank.index.get(memory_id)
            if stored:
                _count_tags(tallies, stored, -1)
                renewed += memory_id in bank.outdated and (entry is None or entry.passages is not None)
            if entry:
                _count_tags(tallies, entry.memory, 1)
                rows = change.edits if stored else change.puts
                rows.append(bank.envelope.seal(entry.memory, encoder_id, entry.passages))
            elif stored:
                change.removals.append(memory_id)
        change.growth = len(change.puts) - len(change.removals)
        change.tallies = [TallyRow(*tag, growth) for tag, growth in tallies.items() if growth]
        if renewed == len(bank.outdated):
            change.encoder = encoder_id
        return change

    async def apply(self) -> None:
        """Show the committed changes in the index."""
        bank = self.bank
        async with bank.index_lock:
            gone = [memory_id for memory_id, entry in self._entries.items() if not entry and bank.index.get(memory_id)]
            if len(gone) > ROWS_AT_ONCE:
                gaps = Gaps()
                async for some in paced(in_slices(gone, ROWS_AT_ONCE)):
                    bank.index.remove(*some, gaps=gaps)
                await gaps.close()
                bank.outdated.difference_update(gone)
            async for entries in paced(in_slices(list(self._entries.items()), ROWS_AT_ONCE)):
                added = []
                for memory_id, entry in entries:
                    if entry and entry.passages is None:
                        bank.index.edit(entry.memory)
                        continue
                    if bank.index.get(memory_id):
                        bank.index.remove(memory_id)
                        bank.outdated.discard(memory_id)
                    if entry and entry.passages:
                        added.append((entry.memory, entry.passages))
                if added:
                    bank.index.add(added)
            bank.version = self._version

    def _get(self, memory_id: str) -> Memory | None:
        if memory_id in self._entries:
            entry = self._entries[memory_id]
            return entry.memory if entry else None
        return self.bank.index.get(memory_id)

    def _put(self, memory: Memory, passages: Passages | None, effect: Effect) -> Done:
        earlier = self._entries.get(memory.id)
        self._entries[memory.id] = _Entry(memory, passages or (earlier.passages if earlier else None))
        if memory.traits is not PLAIN:
            for reference in references_of(memory.traits):
                self._references[reference].add(memory.id)
        return Done(memory.id, effect, memory)

    def _revise(self, old: Memory | None, new: Memory, passages: Passages | None) -> Done:
        if old and old.text != new.text:
            self._forget_turns(old)
        self._note("UPDATE" if old else "ADD", old, new)
        return self._put(new, passages, "updated" if old else "created")

    def _supersede(self, add: Add, memory_id: str) -> None:
        for earlier in filter(None, map(self._get, add.supersedes)):
            if earlier.id != memory_id and rules.can_supersede(add, earlier):
                self._put(rules.with_traits(earlier, superseded_by=memory_id), None, "updated")

    def _remove(self, memory: Memory, traceless: bool) -> Done:
        """A turn takes its facts along. A fact takes its turns, but not their other facts."""
        doomed, removed = {memory.id: memory} | self._referring(SOURCES, memory.id), 0
        while doomed:
            _, gone = doomed.popitem()
            self._entries[gone.id], removed = None, removed + 1
            self._forget_turns(gone)
            history = self._history[gone.id]
            for row in history:
                row.sealed_content, row.traceless = None, row.traceless or traceless
            history.append(HistoryRow(gone.id, "DELETE", self._version, *gone.tags, traceless=traceless))
            doomed |= self._referring(REPLACED_BY, gone.id)
            turns = filter(None, map(self._get, gone.traits.sources))
            doomed |= {turn.id: turn for turn in turns if turn.traits.distilled or turn.updated_us <= gone.stated_us}
            for earlier in self._referring(SUPERSEDED_BY, gone.id).values():
                later = gone.traits.superseded_by
                is_outdated = later and later != earlier.id and later not in doomed and self._get(later)
                if earlier.id not in doomed:
                    self._put(rules.with_traits(earlier, superseded_by=later if is_outdated else None), None, "updated")
        return Done(memory.id, "deleted", linked=removed - 1)

    def _forget_turns(self, memory: Memory) -> None:
        """Other memories may keep its text, or the reply that quotes it, as a turn next to their own."""
        turns = {memory.text, *memory.traits.after}
        for turn in turns:
            for other in self._referring(TURNS, turn).values():
                if other.id != memory.id:
                    self._put(rules.without_turns(other, turns), None, "updated")

    def _referring(self, field: str, text: str) -> dict[str, Memory]:
        """Each reference is followed once, and is then gone."""
        stored = [memory.id for memory in self.bank.index.fields.holding(field, text) if memory.id not in self._entries]
        memories = filter(None, map(self._get, [*stored, *self._references.pop((field, text), ())]))
        return {memory.id: memory for memory in memories if (field, text) in references_of(memory.traits)}

    def _note(self, event: ChangeType, old: Memory | None, new: Memory) -> None:
        past = self.bank.envelope.seal_past(old, self._version) if old else None
        categorized = bool(new.traits.categories) and not (old and old.traits.categories == new.traits.categories)
        self._history[new.id].append(HistoryRow(new.id, event, self._version, *new.tags, past, categorized))


def _count_tags(tallies: Counter[tuple[str, str]], memory: Memory, growth: int) -> None:
    for field, name in zip(TAG_FIELDS, memory.tags, strict=True):
        if name:
            tallies[field, name] += growth
    if memory.traits.feedback:
        tallies[RATED] += growth
