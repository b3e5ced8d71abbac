"""The rules of a write: what changes do to one bank, worked out before anything is committed."""

import time
import uuid
from typing import NamedTuple

from msgspec.structs import replace

from serve_app.encoding.vectors import Passages
from serve_app.errors import NotFound, TryAgain
from serve_app.kit.pacing import paced
from serve_app.kit.times import now_us
from serve_app.memories.records import Memory
from serve_app.memories.rows import BankChange, EventRow, EventType, HistoryRow
from serve_app.shard.bank import Bank
from serve_app.shard.messages import Add, Remove


class Reencode(NamedTuple):
    text: str


class Step(NamedTuple):
    """One change to one memory, with the vectors that it needs."""

    bank: Bank
    memory_id: str
    change: Add | Remove | Reencode
    passages: Passages | None = None


class _Entry(NamedTuple):
    memory: Memory
    passages: Passages | None
    """`None` keeps the stored vectors."""


def event_row(event_type: EventType, memory_ids: list[str], started_at: float) -> EventRow:
    return EventRow(uuid.uuid4(), event_type, memory_ids, (time.perf_counter() - started_at) * 1000, now_us())


class Draft:
    def __init__(self, bank: Bank) -> None:
        self.bank = bank
        self._entries: dict[str, _Entry | None] = {}
        self._history: list[HistoryRow] = []
        self.events: list[EventRow] = []
        # A version is a time that never repeats, so it also orders statements within the bank.
        self._version = bank.version

    def __bool__(self) -> bool:
        return bool(self._entries)

    def check(self, step: Step) -> None:
        """Raise if `step` cannot be taken. A request's steps are all checked before any is taken."""
        if self._current(step.memory_id):
            return
        if isinstance(step.change, Remove):
            raise NotFound("There is no memory with that `memory_id`.")
        if isinstance(step.change, Add) and step.passages is None:
            # It was a repeat when it was staged, and has been forgotten since.
            raise TryAgain("The memories changed during the write; try again.")

    def take(self, step: Step) -> None:
        self._version = now = max(now_us(), self._version + 1)
        current = self._current(step.memory_id)
        match step.change:
            case Add() if current:
                self._entries[step.memory_id] = _Entry(replace(current.memory, stated_us=now), current.passages)
            case Add() as add:
                created = now if add.timestamp_us is None else add.timestamp_us
                entities = add.agent_id, add.app_id, add.run_id
                memory = Memory(step.memory_id, add.text, add.kind, add.metadata_json, *entities, created, now, now)
                self._entries[step.memory_id] = _Entry(memory, step.passages)
                self._history.append(HistoryRow(step.memory_id, "ADD", now))
            case Remove() if current:
                self._entries[step.memory_id] = None
                self._history.append(HistoryRow(step.memory_id, "DELETE", now))
            case Reencode(text) if current and current.memory.text == text:
                self._entries[step.memory_id] = _Entry(current.memory, step.passages)

    async def seal(self, encoder_id: str) -> BankChange:
        bank = self.bank
        change = BankChange.of(bank.id, bank.scope, bank.epoch, bank.version, self._version)
        change.history, change.events = self._history, self.events
        if not bank.version:
            change.wrapped_key = bank.envelope.wrapped_key
        async for memory_id, entry in paced(self._entries.items()):
            if self._replaces_vectors(memory_id, entry):
                change.removals.append(memory_id)
            if entry:
                rows = change.edits if entry.passages is None else change.puts
                rows.append(bank.envelope.seal(entry.memory, encoder_id, entry.passages))
        if len(bank.outdated.intersection(change.removals)) == len(bank.outdated):
            change.encoder = encoder_id
        return change

    async def apply(self) -> None:
        """Show the committed changes in the index."""
        bank = self.bank
        async with bank.index_lock:
            async for memory_id, entry in paced(self._entries.items()):
                if self._replaces_vectors(memory_id, entry):
                    bank.index.remove(memory_id)
                    bank.outdated.discard(memory_id)
                if entry is None:
                    continue
                if entry.passages is None:
                    bank.index.edit(entry.memory)
                else:
                    bank.index.add(entry.memory, entry.passages)
            bank.version = self._version

    def _current(self, memory_id: str) -> _Entry | None:
        if memory_id in self._entries:
            return self._entries[memory_id]
        memory = self.bank.index.get(memory_id)
        return None if memory is None else _Entry(memory, None)

    def _replaces_vectors(self, memory_id: str, entry: _Entry | None) -> bool:
        return (entry is None or entry.passages is not None) and self.bank.index.get(memory_id) is not None
