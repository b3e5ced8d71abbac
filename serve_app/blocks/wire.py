"""Blocks as Memoryblock's clients expect them."""

from datetime import datetime
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from serve_app.blocks.config import BlockConfig
from serve_app.blocks.documents import memory_document, persona_document
from serve_app.blocks.records import Block, Costs, Entry, Role
from serve_app.kit.times import as_datetime


class _Body(Struct, rename="camel"):
    pass


class Pulse(_Body):
    status: Literal["SLEEPING", "ACTIVE", "BUSY", "ERROR"]
    last_run: datetime | None
    last_pulse: datetime | None
    current_task: str | None
    error: str | None
    next_wake_up: None = None
    instructions: tuple[()] = ()


class BlockSummary(_Body):
    name: str
    description: str
    monitor_name: str | None
    monitor_emoji: str | None
    adapter: dict[str, str]
    channel: str
    pulse: Pulse
    costs: Costs


class BlockDetails(_Body):
    config: BlockConfig
    memory: str
    monitor: str
    costs: Costs
    pulse: Pulse
    memory_scope: dict[str, str]


class ChatEntry(_Body):
    id: int
    role: Role
    content: str
    timestamp: datetime
    processed: bool
    reply_to: int | UnsetType = UNSET
    cost_report: str | UnsetType = UNSET
    memories_used: list[str] | UnsetType = UNSET


class Archive(_Body):
    archive_name: str
    original_name: str
    archived_at: datetime


def summary_of(block: Block) -> BlockSummary:
    config = block.config
    adapter = {"provider": config.adapter.provider, "model": config.adapter.model}
    about = config.name, config.description, config.monitor_name or None, config.monitor_emoji or None
    return BlockSummary(*about, adapter, config.channel.type, _pulse(block), block.state.costs)


def details_of(block: Block) -> BlockDetails:
    scope = {name: getattr(block.scope, name) for name in ("org_id", "project_id", "user_id")}
    documents = memory_document(block.state), persona_document(block.config)
    return BlockDetails(block.config, *documents, block.state.costs, _pulse(block), scope)


def chat_entry(entry: Entry) -> ChatEntry:
    said = entry.said
    body = ChatEntry(entry.number, entry.role, said.text, as_datetime(entry.created_us), not entry.is_waiting)
    body.reply_to = said.reply_to or UNSET
    if said.usage:
        body.cost_report = f"{said.usage.input_tokens:,} tokens in, {said.usage.output_tokens:,} out"
        body.memories_used = said.memories_used or []
    return body


def archive_of(block: Block) -> Archive:
    return Archive(block.archive_name, block.config.name, as_datetime(block.archived_us or 0))


def _pulse(block: Block) -> Pulse:
    state = block.state
    last_run, last_pulse = (as_datetime(at) if at else None for at in (state.last_run_us, state.last_pulse_us))
    pulse = Pulse("ERROR" if state.error else "ACTIVE", last_run, last_pulse, None, state.error)
    if not block.is_started:
        pulse.status = "SLEEPING"
    elif block.is_busy:
        pulse.status, pulse.current_task = "BUSY", "Answering its messages"
    return pulse
