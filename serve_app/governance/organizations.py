"""A tenant's organisations."""

import secrets

from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import Forbidden, InvalidRequest
from serve_app.governance.members import dismiss
from serve_app.governance.places import org_row, whole_org_row
from serve_app.governance.projects import retire
from serve_app.governance.schemas import Org, OrgFields
from serve_app.kit.times import as_datetime, now_us
from serve_app.records.memory import DEFAULT_ORG
from serve_app.storage.tables import MemberRow, OrgRow, ProjectRow, WebhookRow
from serve_app.webhooks.repository import discard


def create_org(transaction: Transaction, fields: OrgFields) -> Org:
    transaction.govern()
    caller, org_id, now = transaction.caller, f"org_{secrets.token_hex(12)}", now_us()
    if caller.org_id is not None:
        raise Forbidden("This key is tied to one organisation.")
    row = OrgRow(tenant_id=caller.tenant_id, id=org_id, owner_id=caller.key_id, created_us=now, updated_us=now)
    row.sealed_content = transaction.seal(fields, contexts.org(org_id))
    transaction.session.add(row)
    return _shown(transaction, row)


def list_orgs(transaction: Transaction) -> list[Org]:
    transaction.caller.require_no_user_tie()
    rows = [row for row in transaction.find(OrgRow) if transaction.caller.org_id in (None, row.id)]
    return [_shown(transaction, row) for row in sorted(rows, key=lambda row: row.id == DEFAULT_ORG)]


def get_org(transaction: Transaction, org_id: str) -> Org:
    return _shown(transaction, org_row(transaction, org_id))


def delete_org(transaction: Transaction, org_id: str, only_check: bool) -> None:
    transaction.govern()
    row = whole_org_row(transaction, org_id)
    if org_id == DEFAULT_ORG:
        raise InvalidRequest("The default organisation cannot be deleted.")
    if only_check:
        return
    for project in transaction.find(ProjectRow, org_id=org_id, deleted_us=None):
        retire(transaction, project)
    dismiss(transaction, transaction.find(MemberRow, org_id=org_id))
    discard(transaction, transaction.find(WebhookRow, org_id=org_id))
    transaction.session.delete(row)


def _shown(transaction: Transaction, row: OrgRow) -> Org:
    sealed = row.sealed_content
    fields = transaction.open(sealed, contexts.org(row.id), OrgFields) if sealed else OrgFields(name=row.id)
    return Org(
        id=row.id,
        org_id=row.id,
        name=fields.name,
        description=fields.description,
        owner_id=row.owner_id,
        created_at=as_datetime(row.created_us),
        updated_at=as_datetime(row.updated_us),
    )
