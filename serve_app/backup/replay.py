"""Reapplies the erasures in the table `later`, through the code that made them.

Their order does not matter: the backup holds nothing that was added after any of them.
"""

import asyncio
from collections.abc import Callable
from uuid import UUID

from sqlmodel import Session

from serve_app.backup.bank_replay import replay_banks
from serve_app.blocks import lifecycle
from serve_app.blocks.store import StoredBlock
from serve_app.crypto.vault import Vault
from serve_app.desk.transaction import Transaction
from serve_app.erasures.entries import Kind
from serve_app.governance.members import dismiss
from serve_app.governance.organizations import delete_org
from serve_app.governance.projects import retire
from serve_app.records.callers import Caller
from serve_app.storage.catalog import Connection
from serve_app.storage.tables import ApiKey, BlockRow, MemberRow, ProjectRow, WebhookRow
from serve_app.tenants.erasure import LAST_STEPS
from serve_app.tenants.keys import revoke_key
from serve_app.webhooks.repository import discard

_SUBJECTS = "SELECT DISTINCT tenant_id, subject FROM later WHERE kind = %s"
_PROJECT = """
SELECT org_id, id FROM projects WHERE tenant_id = %(tenant_id)s AND project_key(tenant_id, org_id, id) = %(key)s::uuid
"""
_ORG = "SELECT id FROM organizations WHERE tenant_id = %(tenant_id)s AND project_key(tenant_id, id, '') = %(key)s::uuid"


def replay(session: Session, connection: Connection, vault: Vault) -> None:
    [(last_queued,)] = connection.execute("SELECT coalesce(max(id), 0) FROM outbox")
    for tenant_id, _ in connection.execute(_SUBJECTS, ["tenant"]).fetchall():
        for statement in LAST_STEPS:
            connection.execute(statement, {"tenant_id": tenant_id})
    asyncio.run(replay_banks(connection, vault))
    for kind, apply in _RECORDS.items():
        for tenant_id, subject in connection.execute(_SUBJECTS, [kind]).fetchall():
            apply(Transaction(session, vault, Caller(tenant_id)), subject)
            session.flush()
    # Webhooks were sent, and entries logged, the first time.
    connection.execute("DELETE FROM outbox WHERE id > %s", [last_queued])
    connection.execute("DELETE FROM erasures WHERE xact > 0")


def _block(transaction: Transaction, block_id: str) -> None:
    for row in transaction.find(BlockRow, id=UUID(block_id)):
        transaction.session.delete(row)


def _reset(hard: bool) -> Callable[[Transaction, str], None]:
    def reset(transaction: Transaction, block_id: str) -> None:
        for row in transaction.find(BlockRow, id=UUID(block_id)):
            lifecycle.clear(StoredBlock(transaction, row), hard)

    return reset


def _key(transaction: Transaction, key_id: str) -> None:
    for row in transaction.find(ApiKey, id=key_id):
        revoke_key(transaction, key_id)
        row.sealed_token = None


def _project(transaction: Transaction, key: str) -> None:
    for org_id, project_id in transaction.sql(_PROJECT, key=key):
        for row in transaction.find(ProjectRow, org_id=org_id, id=project_id, deleted_us=None):
            retire(transaction, row)


def _org(transaction: Transaction, key: str) -> None:
    for (org_id,) in transaction.sql(_ORG, key=key):
        delete_org(transaction, org_id, only_check=False)


_RECORDS: dict[Kind, Callable[[Transaction, str], None]] = {
    "block": _block,
    "hard_reset": _reset(hard=True),
    "soft_reset": _reset(hard=False),
    "key": _key,
    "member": lambda transaction, id_: dismiss(transaction, transaction.find(MemberRow, id=id_)),
    "webhook": lambda transaction, id_: discard(transaction, transaction.find(WebhookRow, id=id_)),
    "project": _project,
    "org": _org,
}
