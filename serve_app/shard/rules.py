"""What each change makes of a memory. Pure functions; `now` is a time that the bank never repeats."""

from msgspec.structs import replace

from serve_app.errors import InvalidRequest, TryAgain, no_such_memory
from serve_app.records.changes import Add, Distil, Edit, Rate, Remove, Restore
from serve_app.records.identity import repeats
from serve_app.records.memory import PLAIN, Memory, Traits
from serve_app.shard.steps import Step

Categories = tuple[str, ...] | None


def check(step: Step, current: Memory | None, now: int) -> None:
    """Raise if `step` cannot be taken. A request's steps are all checked before any is taken."""
    match step.change:
        case Add() as add if current and repeats(add, current):
            if current.traits.immutable and shows_change(current, repeated(current, add, None, now)):
                _require_mutable(current, unless=_expired(current.traits, now))
        case Add() if current or step.passages is None:
            raise _changed_meanwhile()
        case Restore(add=add) as restore if supersedes(restore, current):
            if step.passages is None and not (current and current.text == add.text):
                raise _changed_meanwhile()
        case Edit() | Rate() | Remove() if current is None:
            raise no_such_memory(step.memory_id)
        case Distil(text=text) if current is None or current.text != text or current.traits.distilled:
            raise no_such_memory(step.memory_id)
        case Edit() if current:
            _require_mutable(current)


def added(memory_id: str, add: Add, categories: Categories, now: int) -> Memory:
    created = now if add.timestamp_us is None else add.timestamp_us
    traits = _classified(add.traits, categories)
    tags = add.agent_id, add.app_id, add.run_id
    traits = PLAIN if traits == PLAIN else traits
    return Memory(memory_id, add.text, add.kind, add.metadata_json, *tags, created, now, now, traits)


def repeated(memory: Memory, add: Add, categories: Categories, now: int) -> Memory:
    """A repeat brings any new categories, expiry and turns, and makes the memory visible again."""
    old, new = memory.traits, add.traits
    kept_expiry = None if _expired(old, now) else old.expires_us
    traits = replace(
        old,
        categories=new.categories or old.categories,
        classified=old.classified and not new.categories,
        expires_us=kept_expiry if new.expires_us is None else new.expires_us,
        immutable=old.immutable or new.immutable,
        before=new.before or old.before,
        after=new.after or old.after,
        replaced_by=None,
        sources=tuple(dict.fromkeys(old.sources + new.sources)),
        distilled=old.distilled and add.is_resent,
        superseded_by=old.superseded_by if add.is_resent else None,
    )
    traits = _classified(traits, None if old.immutable else categories)
    again = replace(memory, stated_us=now, traits=old if traits == old else traits)
    return (
        replace(with_traits(again, arrived_us=memory.arrived_us), updated_us=now)
        if shows_change(memory, again)
        else again
    )


def supersedes(restore: Restore, current: Memory | None) -> bool:
    if current is None:
        return True
    return restore.updated_us is not None and restore.updated_us > current.updated_us and not current.traits.immutable


def restored(memory_id: str, restore: Restore, categories: Categories, now: int) -> Memory:
    memory = added(memory_id, restore.add, categories, now)
    if restore.updated_us is None:
        return replace(with_traits(memory, arrived_us=now), updated_us=memory.created_us)
    return replace(memory, updated_us=restore.updated_us, stated_us=restore.updated_us)


def edited(memory: Memory, edit: Edit, categories: Categories, now: int) -> Memory:
    traits = replace(memory.traits, immutable=edit.immutable, arrived_us=memory.arrived_us)
    if edit.text not in (None, memory.text):
        # The turns around it and the feedback on it were about the old words.
        traits = replace(traits, before=(), after=(), feedback=None, feedback_reason=None)
        traits = replace(traits, replaced_by=None, distilled=False, superseded_by=None)
    if edit.expires_us is not None:
        traits = replace(traits, expires_us=None if edit.expires_us == "never" else edit.expires_us)
    if edit.categories is not None:
        traits = replace(traits, categories=edit.categories, classified=False)
    else:
        traits = _classified(traits, categories)
    return replace(
        memory,
        text=edit.text or memory.text,
        metadata_json=edit.metadata_json or memory.metadata_json,
        created_us=memory.created_us if edit.timestamp_us is None else edit.timestamp_us,
        updated_us=now,
        stated_us=now if edit.text else memory.stated_us,
        traits=traits,
    )


def can_supersede(add: Add, earlier: Memory) -> bool:
    is_backdated = add.timestamp_us is not None and add.timestamp_us < earlier.created_us
    return not (is_backdated or earlier.traits.immutable or earlier.traits.superseded_by)


def with_traits(memory: Memory, **traits: object) -> Memory:
    return replace(memory, traits=replace(memory.traits, **traits))


def without_turns(memory: Memory, turns: set[str]) -> Memory:
    def others(side: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(turn for turn in side if turn not in turns)

    return with_traits(memory, before=others(memory.traits.before), after=others(memory.traits.after))


def shows_change(old: Memory, new: Memory) -> bool:
    return (old.traits.categories, old.traits.expires_us) != (new.traits.categories, new.traits.expires_us)


def _classified(traits: Traits, categories: Categories) -> Traits:
    if categories is None or (traits.categories and not traits.classified):
        return traits
    return replace(traits, categories=categories, classified=bool(categories))


def _expired(traits: Traits, now: int) -> bool:
    hidden_us = Traits(expires_us=traits.expires_us).hidden_us
    return hidden_us is not None and hidden_us <= now


def _require_mutable(memory: Memory, unless: bool = False) -> None:
    if memory.traits.immutable and not unless:
        raise InvalidRequest(f"The memory {memory.id} is immutable: it can be deleted, but not updated.")


def _changed_meanwhile() -> TryAgain:
    """The write was staged against a record that has since been edited or forgotten."""
    return TryAgain("The memories changed during the write; try again.")
