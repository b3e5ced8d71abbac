"""What users do to blocks. Each function is one transaction."""

from typing import Any
from uuid import UUID, uuid4

from msgspec import UNSET
from sqlmodel import col

from serve_app.blocks.config import BlockConfig, merged
from serve_app.blocks.documents import recent_context
from serve_app.blocks.records import Block, Entry, Said, State
from serve_app.blocks.store import StoredBlock, named, visible_rows
from serve_app.desk.transaction import Transaction
from serve_app.errors import Conflict, InvalidRequest, NotFound, Overloaded
from serve_app.kit.times import now_us
from serve_app.records.memory import Reach
from serve_app.storage.tables import BlockEntryRow, BlockRow

MAX_WAITING = 1000
_OF_BLOCK = "WHERE block_id = %(id)s"


def create(transaction: Transaction, config: BlockConfig, place: Reach, max_blocks: int) -> Block:
    if _is_taken(transaction, config.name):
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
        _stop(stored)
    return stored.save()


def start(transaction: Transaction, name: str) -> Block:
    stored = named(transaction, name, to_change=True)
    _start(stored)
    return stored.save()


def stop(transaction: Transaction, name: str) -> Block:
    stored = named(transaction, name, to_change=True)
    _stop(stored)
    return stored.save()


def post(transaction: Transaction, name: str, message: str) -> tuple[int, bool]:
    """Returns the entry's number, and whether the block had to be started."""
    stored = named(transaction, name, to_change=True)
    was_stopped, row = stored.row.started_us is None, stored.row
    _start(stored)
    if (
        transaction.sql(f"SELECT count(*) FROM block_entries {_OF_BLOCK} AND is_waiting", id=row.id)[0][0]
        >= MAX_WAITING
    ):
        raise Overloaded(f"This block has {MAX_WAITING:,} messages waiting; try again shortly.")
    number = stored.append("user", Said(message))
    row.due_us = row.due_us or 0
    stored.save()
    return number, was_stopped


def reset(transaction: Transaction, name: str, hard: bool) -> Block:
    return clear(named(transaction, name, to_change=True), hard)


def clear(stored: StoredBlock, hard: bool) -> Block:
    transaction = stored.transaction
    if hard:
        transaction.sql(f"DELETE FROM block_entries {_OF_BLOCK}", id=stored.row.id)
        stored.config.monitor_name = stored.config.monitor_emoji = UNSET
    else:
        statement = f"UPDATE block_entries SET is_in_chat = false, is_waiting = false {_OF_BLOCK} AND is_in_chat"
        transaction.sql(statement, id=stored.row.id)
    stored.state, stored.row.started_us = State(), None
    stored.release()
    return stored.save()


def archive(transaction: Transaction, name: str) -> Block:
    stored = named(transaction, name, to_change=True)
    _stop(stored)
    stored.row.archived_us = now_us()
    return stored.save()


def restore(transaction: Transaction, archive_name: str) -> Block:
    stored = _archived(transaction, archive_name)
    if _is_taken(transaction, stored.row.name):
        raise Conflict("Another block has that name now. Delete it first.")
    stored.row.archived_us = None
    return stored.save()


def prepare_deletion(transaction: Transaction, archive_name: str) -> Block:
    """Its content goes at once. The row stays until its memories have gone, so that a failure can be retried."""
    stored = _archived(transaction, archive_name)
    transaction.sql(f"DELETE FROM block_entries {_OF_BLOCK}", id=stored.row.id)
    stored.state = State()
    return stored.save()


def finish_deletion(transaction: Transaction, block_id: UUID) -> None:
    statement = "DELETE FROM blocks WHERE tenant_id = %(tenant_id)s AND id = %(id)s AND archived_us IS NOT NULL"
    transaction.sql(statement, id=block_id)


def purge(transaction: Transaction, reach: Reach) -> None:
    """With an org's or a project's memories, whose words the chats hold too."""
    within = {"org_id": reach.org_id} | ({"project_id": reach.project_id} if reach.project_id else {})
    for row in visible_rows(transaction, lock=True, **within):
        stored = StoredBlock(transaction, row)
        row.lease = None
        stored.save()
        transaction.session.delete(row)


def _is_taken(transaction: Transaction, name: str) -> bool:
    """It then stays as it is until the transaction ends."""
    transaction.lock_tenant()
    return transaction.find_one(BlockRow, name=name, archived_us=None) is not None


def _archived(transaction: Transaction, given: str) -> StoredBlock:
    name, _, time = given.partition("_")
    rows = visible_rows(transaction, col(BlockRow.archived_us).is_not(None), lock=True, name=name)
    found = [
        stored for row in rows if (stored := StoredBlock(transaction, row)).block.archive_name == given or not time
    ]
    if not found:
        raise NotFound("There is no archive with that name.")
    if len(found) > 1 and not time:
        raise Conflict("That block has several archives. Name one by its `archiveName`.")
    return found[0]


def _start(stored: StoredBlock) -> None:
    if not stored.config.adapter.model:
        raise InvalidRequest("This block has no model. Set `adapter` in its config first.")
    stored.config.enabled = True
    if stored.row.started_us is None:
        state = stored.state
        stored.row.started_us = state.last_run_us = now_us()
        state.error, state.costs.session_input, state.costs.session_output = None, 0, 0
        stored.append("system", Said("Started."), is_in_chat=False)
        stored.release()


def _stop(stored: StoredBlock) -> None:
    stored.config.enabled = False
    if stored.row.started_us is not None:
        stored.append("system", Said("Stopped."), is_in_chat=False)
        stored.state.recent, stored.row.started_us = recent_context(stored.context()), None
        stored.release()
