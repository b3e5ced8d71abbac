"""A chat's `memory`: recalls into the prompt beforehand, and stores the new turn afterwards."""

from typing import Annotated, NamedTuple

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field
from msgspec.structs import replace

from serve_app.access.quota import require_room
from serve_app.filters.grammar import CURRENT, AllOf, Equals, View
from serve_app.gateway.conversation import Message, Prompt, Reply
from serve_app.gateway.tokens import tokens_in
from serve_app.governance.steering import Steering
from serve_app.http.values import filters_of, metadata_json
from serve_app.mem0.options import Scoped
from serve_app.mem0.turns import ChatMessage, pick_memories, turns_as_adds
from serve_app.mem0.wire import event_name
from serve_app.memories.quoting import DATA_ONLY, quoted_within, tagged
from serve_app.memories.schemas import JsonObject
from serve_app.memories.selection import Selection, select
from serve_app.messages.banks import Asked
from serve_app.records.callers import Caller
from serve_app.records.changes import Add
from serve_app.records.memory import TAG_FIELDS, Traits
from serve_app.services import Services

_PREFACE = f"What you remember of earlier conversations with me, in case it helps. {DATA_ONLY}"
_FRAME_TOKENS = tokens_in(_PREFACE + tagged("memories", [])) + 2


class MemoryOptions(Scoped, kw_only=True, forbid_unknown_fields=True):
    """A misspelt id would store the turn where it does not belong, so unknown fields are refused."""

    top_k: Annotated[int, Meta(ge=1, le=100)] = 10
    max_tokens: Annotated[int, Meta(ge=0, le=1_000_000, description="The most that recall adds to the prompt.")] = 1000
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0
    filters: JsonObject = field(default_factory=Raw)
    store: bool = True
    infer: Annotated[bool, Meta(description="Whether an extraction model, if there is one, reads the turn.")] = True
    metadata: Annotated[JsonObject, Meta(description="For the stored turn.")] = field(default_factory=Raw)


class MemoryReport(Struct):
    used: list[str]
    stored: list[str]
    event_id: str | UnsetType = UNSET


class Recollection(NamedTuple):
    prompt: Prompt
    """With the recalled memories in it."""
    used: list[str]
    template: Add | None
    """For the turn, if it is to be stored."""
    steering: Steering | None
    said: list[Message]
    """The conversation as it came, from the assistant's turn before the new one."""


async def recall(caller: Caller, options: MemoryOptions, prompt: Prompt, services: Services) -> Recollection:
    """All that could refuse the turn is checked here, before a provider is paid."""
    ids, settings, messages = options.entity_ids(), services.settings, prompt.messages
    place = options.org_id, options.project_id
    reach = await services.projects.users_bank(caller, *place, ids.get("user_id"), field="memory.user_id")
    tags = [Equals(name, [ids[name]]) for name in TAG_FIELDS if name in ids]
    selection = select(caller, reach, View(AllOf([CURRENT, *tags, *filters_of(options.filters, settings)])))
    new = _new_turn(messages)
    if not new:
        return Recollection(prompt, [], None, None, [])
    template, steering = None, None
    before = [message for message in messages[: new.start] if _is_speech(message)][-1:]
    said = [message for message in before if message.role == "assistant"] + messages[new.start :]
    if options.store:
        agent_id, app_id, run_id = map(ids.get, TAG_FIELDS)
        metadata, traits = metadata_json(options.metadata, settings), Traits(inferred=True)
        template = Add(reach.scope(), "", "memory", metadata, agent_id, app_id, run_id, None, traits)
        steering = await services.extractor.steering_for(caller, template) if options.infer else None
        _adds(template, said, services)
        # A later round of a tool loop stores nothing new.
        if said[-1].role == "user" and (quota := await services.projects.quota_of(caller)):
            await services.desk.run(caller, require_room, quota)
    lines = await _recalled(selection, options, messages, new, services)
    if lines:
        first = messages[new.start]
        content = f"{_PREFACE}\n{tagged('memories', lines.values())}\n\n{first.content}"
        # Beside the new turn, and not in the system prompt: data gains no authority, and cached prefixes stay good.
        messages = [*messages[: new.start], replace(first, content=content), *messages[new.start + 1 :]]
    return Recollection(replace(prompt, messages=messages), list(lines), template, steering, said)


async def remember(caller: Caller, recollection: Recollection, reply: Reply, services: Services) -> MemoryReport:
    _, used, template, steering, said = recollection
    if template is None:
        return MemoryReport(used, [])
    adds = _adds(template, [*said, Message("assistant", reply.text)], services)
    if used:
        # The model's words may repeat what was recalled, and erasing that memory would not reach them here.
        adds = [replace(add, traits=replace(add.traits, before=(), after=())) for add in adds]
    if said[-1].role != "user":
        # A later round of a tool loop: the turn is stored already, and only gains the reply.
        adds = [replace(add, is_resent=True) for add in adds]
    written = await services.extractor.add(caller, adds, steering)
    return MemoryReport(used, [done.memory_id for done in written.done], event_name(written.event_id))


def _is_speech(message: Message) -> bool:
    return message.role in ("user", "assistant") and bool(message.content and not message.content.isspace())


def _new_turn(messages: list[Message]) -> range:
    """The places of the last user messages in a row."""
    spoken = [message.role == "user" and _is_speech(message) for message in messages]
    end = len(spoken)
    while end and not spoken[end - 1]:
        end -= 1
    start = end
    while start and spoken[start - 1]:
        start -= 1
    return range(start, end)


def _adds(template: Add, said: list[Message], services: Services) -> list[Add]:
    turns: list[ChatMessage | str] = [ChatMessage(message.role, message.content) for message in said]
    return turns_as_adds(template, pick_memories(turns, True, services.settings))


async def _recalled(
    selection: Selection, options: MemoryOptions, messages: list[Message], new: range, services: Services
) -> dict[str, str]:
    if options.max_tokens <= _FRAME_TOKENS:
        return {}
    query = "\n".join(str(messages[place].content) for place in new)[-services.settings.max_query_chars :]
    in_prompt = {message.content for message in messages if message.role == "user"}
    hits = await services.reader.search(selection, Asked(query, options.top_k + min(len(in_prompt), 100)))
    fresh = [hit for hit in hits if hit.score >= options.threshold and hit.memory.text not in in_prompt]
    return quoted_within(fresh[: options.top_k], options.max_tokens - _FRAME_TOKENS)
