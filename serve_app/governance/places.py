"""Finds the org or project that a route names, within the caller's ties."""

from serve_app.desk.transaction import Transaction
from serve_app.errors import Forbidden, NotFound
from serve_app.kit.times import now_us
from serve_app.storage.tables import OrgRow, ProjectRow


def org_row(transaction: Transaction, org_id: str) -> OrgRow:
    transaction.caller.require_no_user_tie()
    row = transaction.find_one(OrgRow, id=org_id)
    if row is None or transaction.caller.org_id not in (None, org_id):
        raise NotFound("There is no organisation with that id.")
    return row


def whole_org_row(transaction: Transaction, org_id: str) -> OrgRow:
    """For what concerns more than one of its projects."""
    row = org_row(transaction, org_id)
    if transaction.caller.project_id is not None:
        raise Forbidden("This key is tied to one project.")
    return row


def project_row(transaction: Transaction, org_id: str, project_id: str) -> ProjectRow:
    org_row(transaction, org_id)
    row = transaction.find_one(ProjectRow, id=project_id, org_id=org_id, deleted_us=None)
    if row is None or not transaction.caller.may_touch(org_id, project_id):
        raise NotFound("There is no project with that id in this organisation.")
    return row


def register_place(transaction: Transaction, org_id: str, project_id: str) -> None:
    """Whatever ping can report exists as a record, so that a client can read and change its own project."""
    tenant_id, now = transaction.caller.tenant_id, now_us()
    if transaction.find_one(ProjectRow, id=project_id, org_id=org_id):
        return
    if not transaction.find_one(OrgRow, id=org_id):
        transaction.session.add(OrgRow(tenant_id=tenant_id, id=org_id, created_us=now, updated_us=now))
    transaction.session.add(
        ProjectRow(tenant_id=tenant_id, id=project_id, org_id=org_id, implies_org=False, created_us=now, updated_us=now)
    )
