"""A block's work in Postgres. Only the holder of its lease commits, so each message gets one reply, in order."""

from uuid import UUID

from sqlmodel import col

from serve_app.blocks.records import Role, Said, Turn
from serve_app.blocks.store import StoredBlock, visible_rows
from serve_app.desk.interface import JOB_LEASE_S
from serve_app.desk.transaction import Transaction
from serve_app.gateway.conversation import Usage
from serve_app.kit.times import now_us
from serve_app.storage.tables import BlockEntryRow, BlockRow

_CLAIM = f"""
UPDATE blocks SET lease = gen_random_uuid(), due_us = clock_us() + {JOB_LEASE_S * 10**6} WHERE id = ANY (ARRAY(
    SELECT id FROM blocks WHERE tenant_id = %(tenant_id)s AND due_us <= (SELECT clock_us()) ORDER BY due_us
    LIMIT greatest(0, %(at_once)s - (
        SELECT count(*) FROM blocks WHERE tenant_id = %(tenant_id)s AND due_us > (SELECT clock_us())))
    FOR UPDATE SKIP LOCKED
)) RETURNING lease
"""


def claim(transaction: Transaction, at_once: int) -> list[Turn]:
    leases, turns = [lease for (lease,) in transaction.sql(_CLAIM, at_once=at_once)], []
    for row in visible_rows(transaction, col(BlockRow.lease).in_(leases)) if leases else ():
        assert row.lease
        stored = StoredBlock(transaction, row)
        message = None if stored.needs_summary() else stored.next_message()
        turns.append(Turn(row.lease, stored.block, stored.context(), message))
    return turns


def commit_reply(transaction: Transaction, block_id: UUID, lease: UUID, role: Role, said: Said) -> bool:
    """A `system` reply says why there is no other. Returns whether the message is still in the chat."""
    stored = _held(transaction, block_id)
    if stored is None:
        return False
    if stored.row.lease != lease:
        same = col(BlockEntryRow.number) == said.reply_to, col(BlockEntryRow.is_in_chat).is_(True)
        return bool(stored.entries(*same, limit=1))
    stored.mark_answered(said.reply_to)
    stored.append(role, said)
    if said.usage:
        stored.state.context_tokens = said.usage.total_tokens
    _finish(stored, said.usage, said.text if role == "system" else None)
    return True


def commit_summary(
    transaction: Transaction, block_id: UUID, lease: UUID, through: int, summary: Said | None, error: str | None
) -> None:
    """Without a summary the context stays, and the next reply leads to another try."""
    stored = _held(transaction, block_id)
    if stored is None or stored.row.lease != lease:
        return
    state = stored.state
    state.context_tokens = 0
    if summary:
        state.summary, state.recent, state.context_after = summary.text, "", through
        state.costs.session_input = state.costs.session_output = 0
        stored.append("system", Said("Summarised the conversation into memory."), is_in_chat=False)
    _finish(stored, summary.usage if summary else None, error)


def _held(transaction: Transaction, block_id: UUID) -> StoredBlock | None:
    return next((StoredBlock(transaction, row) for row in visible_rows(transaction, lock=True, id=block_id)), None)


def _finish(stored: StoredBlock, usage: Usage | None, error: str | None) -> None:
    stored.state.error, stored.state.last_pulse_us = error, now_us()
    if usage:
        stored.state.costs.add(usage, now_us())
    stored.release()
    if stored.row.due_us is not None:
        # Behind the tenant's other blocks that wait.
        [(stored.row.due_us,)] = stored.transaction.sql("SELECT clock_us()")
    stored.save()
