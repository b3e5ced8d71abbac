"""What users do to blocks. Each function is one transaction."""

from typing import Any
from uuid import uuid4

from msgspec import UNSET
from sqlmodel import col

from serve_app.blocks.config import BlockConfig, merged
from serve_app.blocks.records import Block, Entry, Said, State
from serve_app.blocks.store import StoredBlock, is_taken, named, visible_rows
from serve_app.desk.transaction import Transaction
from serve_app.errors import InvalidRequest, Overloaded
from serve_app.kit.times import now_us
from serve_app.records.memory import Reach
from serve_app.storage.tables import BlockEntryRow, BlockRow

MAX_WAITING = 1000


def create(transaction: Transaction, config: BlockConfig, place: Reach, max_blocks: int) -> Block:
    if is_taken(transaction, config.name):
        raise InvalidRequest("There is already a block with that name.")
    if transaction.sql("SELECT count(*) FROM blocks WHERE tenant_id = %(tenant_id)s")[0][0] >= max_blocks:
        raise InvalidRequest(f"A tenant may have {max_blocks:,} blocks, archived ones included.")
    scope = place.scope()
    row = BlockRow(
        id=uuid4(),
        tenant_id=scope.tenant_id,
        org_id=scope.org_id,
        project_id=scope.project_id,
        name=config.name,
        created_us=now_us(),
    )
    return StoredBlock(transaction, row, config).save()


def list_blocks(transaction: Transaction, archived: bool) -> list[Block]:
    archived_us = col(BlockRow.archived_us)
    rows = visible_rows(transaction, archived_us.is_not(None) if archived else archived_us.is_(None))
    return [StoredBlock(transaction, row).block for row in rows]


def get(transaction: Transaction, name: str) -> Block:
    return named(transaction, name).block


def read_entries(
    transaction: Transaction, name: str, as_log: bool, limit: int, before: int
) -> tuple[Block, list[Entry]]:
    stored = named(transaction, name)
    in_chat = [] if as_log else [col(BlockEntryRow.is_in_chat).is_(True)]
    return stored.block, stored.entries(col(BlockEntryRow.number) < before, *in_chat, limit=limit)


def configure(transaction: Transaction, name: str, given: dict[str, Any]) -> Block:
    stored = named(transaction, name, to_change=True)
    stored.config = merged(stored.config, given)
    if stored.row.started_us and not (stored.config.enabled and stored.config.adapter.model):
        stored.stop()
    return stored.save()


def start(transaction: Transaction, name: str) -> Block:
    stored = named(transaction, name, to_change=True)
    stored.start()
    return stored.save()


def stop(transaction: Transaction, name: str) -> Block:
    stored = named(transaction, name, to_change=True)
    stored.stop()
    return stored.save()


def post(transaction: Transaction, name: str, message: str) -> tuple[int, bool]:
    """Returns the entry's number, and whether the block had to be started."""
    stored = named(transaction, name, to_change=True)
    was_stopped, row = stored.row.started_us is None, stored.row
    stored.start()
    if stored.count_waiting() >= MAX_WAITING:
        raise Overloaded(f"This block has {MAX_WAITING:,} messages waiting; try again shortly.")
    number = stored.append("user", Said(message))
    row.due_us = row.due_us or 0
    stored.save()
    return number, was_stopped


def reset(transaction: Transaction, name: str, hard: bool) -> Block:
    return clear(named(transaction, name, to_change=True), hard)


def clear(stored: StoredBlock, hard: bool) -> Block:
    if hard:
        stored.delete_entries()
        stored.config.monitor_name = stored.config.monitor_emoji = UNSET
    else:
        stored.hide_chat()
    stored.state, stored.row.started_us = State(), None
    stored.release()
    return stored.save()


def purge(transaction: Transaction, reach: Reach) -> None:
    """With an org's or a project's memories, whose words the chats hold too."""
    within = {"org_id": reach.org_id} | ({"project_id": reach.project_id} if reach.project_id else {})
    for row in visible_rows(transaction, lock=True, **within):
        stored = StoredBlock(transaction, row)
        row.lease = None
        stored.save()
        transaction.session.delete(row)
