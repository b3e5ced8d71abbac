"""One block's rows within a transaction. Changing one takes its lock first, which puts its changes in one order."""

from collections.abc import Sequence
from typing import Any, cast
from uuid import UUID

from sqlalchemy import ColumnElement, true
from sqlmodel import col, func, select

from serve_app.blocks.config import BlockConfig
from serve_app.blocks.documents import recent_context
from serve_app.blocks.records import Block, Entry, Exchange, Role, Said, State
from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import InvalidRequest, NotFound
from serve_app.kit.times import now_us
from serve_app.live.notices import Notice, notify
from serve_app.records.memory import Scope
from serve_app.storage.tables import BlockEntryRow, BlockRow

_OF_BLOCK = "WHERE block_id = %(id)s"


class StoredBlock:
    def __init__(self, transaction: Transaction, row: BlockRow, config: BlockConfig | None = None) -> None:
        """With `config`, the block is new."""
        self.transaction, self.row, self._lease = transaction, row, row.lease
        self.config = config or transaction.open(row.sealed_config, contexts.block_config(row.id), BlockConfig)
        self.state = State() if config else transaction.open(row.sealed_state, contexts.block_state(row.id), State)

    @property
    def block(self) -> Block:
        row = self.row
        # The id keeps a new block from the memories of an archived one with its name.
        scope = Scope(row.tenant_id, row.org_id, row.project_id, f"block:{row.name}:{row.id.hex[:12]}")
        is_started, is_busy = row.started_us is not None, row.due_us is not None
        return Block(row.id, scope, self.config, self.state, is_started, is_busy, row.archived_us)

    def save(self) -> Block:
        """Its watchers hear of it when the transaction commits."""
        row, transaction = self.row, self.transaction
        row.sealed_config = transaction.seal(self.config, contexts.block_config(row.id))
        row.sealed_state = transaction.seal(self.state, contexts.block_state(row.id))
        transaction.session.add(row)
        ended_lease = None if row.lease == self._lease else self._lease
        notify(transaction, Notice(row.tenant_id, row.org_id, row.project_id, row.name, ended_lease))
        return self.block

    def start(self) -> None:
        if not self.config.adapter.model:
            raise InvalidRequest("This block has no model. Set `adapter` in its config first.")
        self.config.enabled = True
        if self.row.started_us is None:
            state = self.state
            self.row.started_us = state.last_run_us = now_us()
            state.error, state.costs.session_input, state.costs.session_output = None, 0, 0
            self.append("system", Said("Started."), is_in_chat=False)
            self.release()

    def stop(self) -> None:
        self.config.enabled = False
        if self.row.started_us is not None:
            self.append("system", Said("Stopped."), is_in_chat=False)
            self.state.recent, self.row.started_us = recent_context(self.context()), None
            self.release()

    def append(self, role: Role, said: Said, *, is_in_chat: bool = True) -> int:
        row, session = self.row, self.transaction.session
        last = session.exec(select(func.max(BlockEntryRow.number)).where(BlockEntryRow.block_id == row.id)).one()
        number = (last or 0) + 1
        entry = BlockEntryRow(
            block_id=row.id,
            number=number,
            role=role,
            is_waiting=role == "user",
            is_in_chat=is_in_chat,
            run_us=row.started_us or now_us(),
            created_us=now_us(),
            sealed_content=self.transaction.seal(said, contexts.block_entry(row.id, number)),
        )
        session.add(entry)
        session.flush()
        return number

    def entries(self, *conditions: ColumnElement[bool], limit: int | None, latest: bool = True) -> list[Entry]:
        """Oldest first, whichever end the limit counts from."""
        order = col(BlockEntryRow.number).desc() if latest else col(BlockEntryRow.number).asc()
        query = select(BlockEntryRow).where(BlockEntryRow.block_id == self.row.id, *conditions).order_by(order)
        rows = self.transaction.session.exec(query.limit(limit)).all()
        return list(map(self._opened, reversed(rows) if latest else rows))

    def next_message(self) -> Entry | None:
        return next(iter(self.entries(col(BlockEntryRow.is_waiting) == true(), limit=1, latest=False)), None)

    def context(self) -> list[Exchange]:
        """The answered messages since the last summary."""
        since = col(BlockEntryRow.number) > self.state.context_after
        entries = self.entries(since, col(BlockEntryRow.is_in_chat).is_(True), limit=None)
        messages = {entry.number: entry.said.text for entry in entries if entry.role == "user"}
        return [
            Exchange(number, messages[number], entry.said.text)
            for entry in entries
            if entry.role == "assistant" and (number := entry.said.reply_to or 0) in messages
        ]

    def count_waiting(self) -> int:
        return int(self._sql(f"SELECT count(*) FROM block_entries {_OF_BLOCK} AND is_waiting")[0][0])

    def mark_answered(self, number: int | None) -> None:
        self._sql(f"UPDATE block_entries SET is_waiting = false {_OF_BLOCK} AND number = %(number)s", number=number)

    def hide_chat(self) -> None:
        """Its entries stay in the logs."""
        self._sql(f"UPDATE block_entries SET is_in_chat = false, is_waiting = false {_OF_BLOCK} AND is_in_chat")

    def delete_entries(self) -> None:
        self._sql(f"DELETE FROM block_entries {_OF_BLOCK}")

    def needs_summary(self) -> bool:
        return self.state.context_tokens >= self.config.memory.threshold_tokens

    def release(self) -> None:
        """Whoever held it can no longer commit. If it is started and has work, it may be claimed."""
        has_work = self.row.started_us is not None and (self.needs_summary() or self.next_message())
        self.row.lease, self.row.due_us = None, 0 if has_work else None

    def _sql(self, statement: str, **parameters: object) -> Sequence[Any]:
        return self.transaction.sql(statement, id=self.row.id, **parameters)

    def _opened(self, row: BlockEntryRow) -> Entry:
        said = self.transaction.open(row.sealed_content, contexts.block_entry(row.block_id, row.number), Said)
        return Entry(row.number, cast(Role, row.role), said, row.is_waiting, row.run_us, row.created_us)


def visible_rows(
    transaction: Transaction, *conditions: ColumnElement[bool], lock: bool = False, **values: str | UUID | None
) -> Sequence[BlockRow]:
    caller = transaction.caller
    ties = {name: tie for name in ("tenant_id", "org_id", "project_id") if (tie := getattr(caller, name)) is not None}
    query = select(BlockRow).where(*conditions).filter_by(**values | ties).order_by(col(BlockRow.created_us))
    return transaction.session.exec(query.with_for_update() if lock else query).all()


def named(transaction: Transaction, name: str, *, to_change: bool = False) -> StoredBlock:
    for row in visible_rows(transaction, lock=to_change, name=name, archived_us=None):
        return StoredBlock(transaction, row)
    raise NotFound("There is no block with that name.")


def is_taken(transaction: Transaction, name: str) -> bool:
    """It then stays as it is until the transaction ends."""
    transaction.lock_tenant()
    return transaction.find_one(BlockRow, name=name, archived_us=None) is not None
