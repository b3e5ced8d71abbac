"""Archives blocks, brings them back, and deletes them for good. Each function is one transaction."""

from uuid import UUID

from sqlmodel import col

from serve_app.blocks.records import Block, State
from serve_app.blocks.store import StoredBlock, is_taken, named, visible_rows
from serve_app.desk.transaction import Transaction
from serve_app.errors import Conflict, NotFound
from serve_app.kit.times import now_us
from serve_app.storage.tables import BlockRow


def archive(transaction: Transaction, name: str) -> Block:
    stored = named(transaction, name, to_change=True)
    stored.stop()
    stored.row.archived_us = now_us()
    return stored.save()


def restore(transaction: Transaction, archive_name: str) -> Block:
    stored = _archived(transaction, archive_name)
    if is_taken(transaction, stored.row.name):
        raise Conflict("Another block has that name now. Delete it first.")
    stored.row.archived_us = None
    return stored.save()


def prepare_deletion(transaction: Transaction, archive_name: str) -> Block:
    """Its content goes at once. The row stays until its memories have gone, so that a failure can be retried."""
    stored = _archived(transaction, archive_name)
    stored.delete_entries()
    stored.state = State()
    return stored.save()


def finish_deletion(transaction: Transaction, block_id: UUID) -> None:
    statement = "DELETE FROM blocks WHERE tenant_id = %(tenant_id)s AND id = %(id)s AND archived_us IS NOT NULL"
    transaction.sql(statement, id=block_id)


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
