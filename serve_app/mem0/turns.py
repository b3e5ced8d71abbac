"""Picks the memories out of a conversation, verbatim."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from serve_app.errors import InvalidRequest, TooLarge, item_faults
from serve_app.records.changes import Add
from serve_app.records.memory import Speaker
from serve_app.settings import Settings

_SPEAKERS: dict[str, Speaker | None] = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer", "tool", "function")),
}


class Part(Struct, gc=False):
    """Images and documents have no `text`, and are not fetched."""

    text: str | None = None


class ChatMessage(Struct):
    role: str = "user"
    content: str | int | float | Part | list[Part | str] | None = None
    name: Annotated[str, Meta(max_length=256)] | None = None


Messages = str | ChatMessage | list[ChatMessage | str]


class _Said(NamedTuple):
    role: Speaker
    name: str | None
    text: str


class Picked(NamedTuple):
    role: Speaker
    name: str | None
    text: str
    turn: str
    """A hash of its speaker and of the turn before, which is part of its id."""
    before: tuple[str, ...]
    after: tuple[str, ...]


def pick_memories(messages: Messages, infer: bool, settings: Settings) -> list[Picked]:
    """With `infer`, the user's turns, or else the assistant's. Without it, both."""
    said = list(_spoken(messages if isinstance(messages, list) else [messages], settings))
    if not said:
        raise InvalidRequest("`messages` has no user or assistant turn with text, so there is nothing to store.")
    if sum(len(turn.text) for turn in said) > settings.max_batch_chars:
        raise TooLarge(f"`messages` may total {settings.max_batch_chars:,} characters; split it.")
    users = [place for place, turn in enumerate(said) if turn.role == "user"]
    kept = users if infer and users else list(range(len(said)))
    kept_texts = {said[place].text for place in kept}
    # Between one memory and the next lie the assistant's turns, which are adjacent to both.
    gaps = [
        tuple(turn.text for turn in said[start + 1 : end] if turn.text not in kept_texts)
        for start, end in zip([-1, *kept], [*kept, len(said)], strict=True)
    ]
    return [
        Picked(*said[place], _hash(said[place], said[place - 1].text if place else None), gaps[order], gaps[order + 1])
        for order, place in enumerate(kept)
    ]


def turns_as_adds(template: Add, picked: list[Picked]) -> list[Add]:
    return [
        replace(
            template,
            text=text,
            turn=turn,
            traits=replace(template.traits, role=role, name=name, before=before, after=after),
        )
        for role, name, text, turn, before, after in picked
    ]


def _spoken(messages: list[ChatMessage | str], settings: Settings) -> Iterator[_Said]:
    if len(messages) > settings.max_messages:
        raise InvalidRequest(f"`messages` has more than {settings.max_messages:,} items.")
    for place, given in enumerate(messages):
        message = ChatMessage(content=given) if isinstance(given, str) else given
        role, text = message.role.strip().lower(), _text_of(message)
        with item_faults("messages", place):
            if role not in _SPEAKERS:
                raise InvalidRequest("`role` must be user, assistant, system or tool; a speaker goes in `name`.")
            if _SPEAKERS[role] and len(text) > settings.max_turn_chars:
                raise InvalidRequest(f"`content` is longer than {settings.max_turn_chars:,} characters.")
        if (speaker := _SPEAKERS[role]) and text and not text.isspace():
            yield _Said(speaker, message.name or None, text)


def _text_of(message: ChatMessage) -> str:
    if isinstance(message.content, int | float):
        return str(message.content)
    parts = message.content if isinstance(message.content, list) else [message.content]
    return "\n".join(filter(None, (part.text if isinstance(part, Part) else part for part in parts)))


def _hash(turn: _Said, previous: str | None) -> str:
    return hashlib.sha256(msgspec.json.encode((turn.role, turn.name, previous))).hexdigest()
