"""An organisation's projects. A deleted one keeps its row, so that it still implies its org."""

import secrets
from typing import Any

import msgspec

from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import InvalidRequest
from serve_app.governance.members import dismiss
from serve_app.governance.places import org_row, project_row, whole_org_row
from serve_app.governance.policy import POLICY_FIELDS, checked_fields, content_of
from serve_app.governance.schemas import Project, ProjectFields
from serve_app.kit.times import as_datetime, now_us
from serve_app.records.memory import DEFAULT_ORG, DEFAULT_PROJECT
from serve_app.storage.tables import MemberRow, ProjectRow, WebhookRow
from serve_app.webhooks.repository import discard

ID_PREFIX = "proj_"
OF_ANOTHER_ORG = "That project does not belong to the `org_id` given."


def create_project(transaction: Transaction, org_id: str, fields: ProjectFields, server_model: str | None) -> Project:
    transaction.govern()
    whole_org_row(transaction, org_id)
    if fields.name is msgspec.UNSET:
        raise InvalidRequest("`name` is required.")
    project_id, tenant_id, now = ID_PREFIX + secrets.token_hex(12), transaction.caller.tenant_id, now_us()
    row = ProjectRow(
        tenant_id=tenant_id, id=project_id, org_id=org_id, implies_org=True, created_us=now, updated_us=now
    )
    _change(transaction, row, fields, server_model)
    transaction.session.add(row)
    return _shown(transaction, row)


def list_projects(transaction: Transaction, org_id: str) -> list[Project]:
    org_row(transaction, org_id)
    rows = transaction.find(ProjectRow, org_id=org_id, deleted_us=None)
    rows = sorted(rows, key=lambda row: row.id == DEFAULT_PROJECT)
    return [_shown(transaction, row) for row in rows if transaction.caller.may_touch(org_id, row.id)]


def get_project(transaction: Transaction, org_id: str, project_id: str) -> Project:
    return _shown(transaction, project_row(transaction, org_id, project_id))


def update_project(
    transaction: Transaction, org_id: str, project_id: str, fields: ProjectFields, server_model: str | None
) -> Project:
    transaction.govern()
    row = project_row(transaction, org_id, project_id)
    _change(transaction, row, fields, server_model)
    row.updated_us = now_us()
    if not POLICY_FIELDS.isdisjoint(msgspec.to_builtins(fields)):
        transaction.outdate_caches()
    return _shown(transaction, row)


def delete_project(transaction: Transaction, org_id: str, project_id: str, only_check: bool) -> None:
    transaction.govern()
    row = project_row(transaction, org_id, project_id)
    if (org_id, project_id) == (DEFAULT_ORG, DEFAULT_PROJECT):
        raise InvalidRequest("The default project cannot be deleted; delete its memories instead.")
    if not only_check:
        retire(transaction, row)


def retire(transaction: Transaction, row: ProjectRow) -> None:
    row.deleted_us, row.sealed_content = now_us(), None
    dismiss(transaction, transaction.find(MemberRow, org_id=row.org_id, project_id=row.id))

    discard(
        transaction,
        [hook for hook in transaction.find(WebhookRow, project_id=row.id) if hook.org_id in (row.org_id, None)],
    )
    transaction.outdate_caches()
    if not row.implies_org:
        transaction.session.delete(row)


def implied_org(transaction: Transaction, project_id: str) -> str | None:
    row = transaction.find_one(ProjectRow, id=project_id, implies_org=True)
    return row.org_id if row else None


def _change(transaction: Transaction, row: ProjectRow, fields: ProjectFields, server_model: str | None) -> None:
    given = msgspec.to_builtins(fields)
    row.sealed_content = transaction.seal(
        checked_fields(content_of(transaction, row), given, server_model), contexts.project(row.org_id, row.id)
    )


def _shown(transaction: Transaction, row: ProjectRow) -> Project:
    fields: dict[str, Any] = {"name": row.id, "description": None, "custom_instructions": None, "custom_categories": []}
    return Project(
        id=row.id,
        project_id=row.id,
        org_id=row.org_id,
        created_at=as_datetime(row.created_us),
        updated_at=as_datetime(row.updated_us),
        **fields | content_of(transaction, row),
    )
