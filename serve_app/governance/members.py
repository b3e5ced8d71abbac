"""The members of an organisation, or of one project where `project_id` is given."""

import re
import secrets
from collections.abc import Sequence

from sqlmodel import col

from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import InvalidRequest, NotFound
from serve_app.governance.places import project_row, whole_org_row
from serve_app.governance.schemas import Member, MemberFields
from serve_app.http.values import choose
from serve_app.kit.times import as_datetime, now_us
from serve_app.records.callers import ROLE_NAMES
from serve_app.storage.tables import ApiKey, MemberRow

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")
_NO_SUCH_MEMBER = "There is no member with that e-mail address here."


def list_members(transaction: Transaction, org_id: str, project_id: str | None) -> list[Member]:
    _require_place(transaction, org_id, project_id)
    return [_shown(transaction, row) for row in transaction.find(MemberRow, org_id=org_id, project_id=project_id)]


def add_member(transaction: Transaction, org_id: str, project_id: str | None, fields: MemberFields) -> Member:
    """Adding a member again changes at most the role."""
    transaction.govern()
    _require_place(transaction, org_id, project_id)
    if _find(transaction, fields.email, org_id, project_id):
        return update_member(transaction, org_id, project_id, fields)
    member_id, now = f"mbr_{secrets.token_hex(12)}", now_us()
    row = MemberRow(
        id=member_id,
        tenant_id=transaction.caller.tenant_id,
        org_id=org_id,
        project_id=project_id,
        email_digest=_digest(transaction, fields.email),
        sealed_email=transaction.seal(fields.email.strip(), contexts.member(member_id)),
        role=choose("role", fields.role, ROLE_NAMES),
        created_us=now,
        updated_us=now,
    )
    transaction.session.add(row)
    return _shown(transaction, row)


def update_member(transaction: Transaction, org_id: str, project_id: str | None, fields: MemberFields) -> Member:
    row = _existing(transaction, org_id, project_id, fields.email)
    role = choose("role", fields.role or row.role, ROLE_NAMES)
    if role != row.role:
        row.role, row.updated_us = role, now_us()
        transaction.outdate_caches()
    return _shown(transaction, row)


def remove_member(transaction: Transaction, org_id: str, project_id: str | None, email: str) -> None:
    """Whoever leaves an organisation leaves its projects too."""
    row = _existing(transaction, org_id, project_id, email)
    rows = [row] if project_id else transaction.find(MemberRow, org_id=org_id, email_digest=row.email_digest)
    dismiss(transaction, rows)


def dismiss(transaction: Transaction, rows: Sequence[MemberRow]) -> None:
    """End these memberships, and revoke their keys."""
    for key in transaction.find(ApiKey, col(ApiKey.member_id).in_([row.id for row in rows]), revoked_us=None):
        key.revoked_us = now_us()
        transaction.outdate_caches()
    for row in rows:
        transaction.session.delete(row)


def membership_of(transaction: Transaction, email: str, org_id: str, project_id: str | None) -> MemberRow:
    """That of the project if there is one, or else that of its organisation."""
    if row := _find(transaction, email, org_id, project_id) or _find(transaction, email, org_id, None):
        return row
    raise NotFound(_NO_SUCH_MEMBER)


def email_of(transaction: Transaction, row: MemberRow) -> str:
    return transaction.open(row.sealed_email, contexts.member(row.id), str)


def _require_place(transaction: Transaction, org_id: str, project_id: str | None) -> None:
    if project_id is None:
        whole_org_row(transaction, org_id)
    else:
        project_row(transaction, org_id, project_id)


def _existing(transaction: Transaction, org_id: str, project_id: str | None, email: str) -> MemberRow:
    transaction.govern()
    _require_place(transaction, org_id, project_id)
    if row := _find(transaction, email, org_id, project_id):
        return row
    raise NotFound(_NO_SUCH_MEMBER)


def _find(transaction: Transaction, email: str, org_id: str, project_id: str | None) -> MemberRow | None:
    return transaction.find_one(
        MemberRow, org_id=org_id, project_id=project_id, email_digest=_digest(transaction, email)
    )


def _digest(transaction: Transaction, email: str) -> bytes:
    if len(email) > 320 or not _EMAIL.fullmatch(email.strip()):
        raise InvalidRequest("`email` must be an e-mail address.")
    return transaction.digest(b"email", email.strip().lower().encode())


def _shown(transaction: Transaction, row: MemberRow) -> Member:
    email, added_at = email_of(transaction, row), as_datetime(row.created_us)
    # Mem0 calls the address `username` in a project, and `user_id` in an organisation.
    names = email, email, email
    return Member(
        row.id, row.org_id, row.project_id, *names, row.role, "active", added_at, added_at, as_datetime(row.updated_us)
    )
