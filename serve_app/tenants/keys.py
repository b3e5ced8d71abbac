"""One tenant's keys. A key is stored as its keyed hash, and never makes a wider one."""

import secrets

from serve_app.access.tokens import new_token, token_digest
from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import Forbidden, InvalidRequest, NotFound
from serve_app.governance.members import email_of, membership_of
from serve_app.governance.places import register_place
from serve_app.governance.projects import OF_ANOTHER_ORG, implied_org
from serve_app.http.values import choose
from serve_app.kit.times import as_datetime, now_us
from serve_app.records.callers import ROLE_NAMES, Role
from serve_app.records.memory import DEFAULT_ORG, DEFAULT_PROJECT
from serve_app.records.scope_ids import optional_scope_id
from serve_app.storage.tables import ApiKey, MemberRow
from serve_app.tenants.schemas import Key, KeyRequest

_HINT_CHARS = 10


def issue_key(transaction: Transaction, request: KeyRequest) -> Key:
    transaction.govern()
    org_id, project_id = (
        optional_scope_id("org_id", request.org_id),
        optional_scope_id("project_id", request.project_id),
    )
    implied = project_id and implied_org(transaction, project_id)
    if implied and org_id not in (None, implied):
        raise InvalidRequest(OF_ANOTHER_ORG)
    reach = transaction.caller.reach(implied or org_id, project_id, optional_scope_id("user_id", request.user_id))
    member = _member_for(transaction, request.member, reach.org_id or DEFAULT_ORG, reach.project_id)
    role = Role.named(choose("role", request.role or (member.role if member else None), ROLE_NAMES))
    if member and role.rank() > Role.named(member.role).rank():
        raise Forbidden("A member's key cannot have a higher role than the member.")

    token = new_token("rtv")
    row = key_row(transaction, token, role)
    row.org_id = reach.org_id or (DEFAULT_ORG if reach.project_id or member else None)
    row.project_id, row.user_id, row.member_id = reach.project_id, reach.user_id, member.id if member else None
    row.sealed_name = None if request.name is None else transaction.seal(request.name, contexts.key_name(row.id))
    if row.org_id:
        register_place(transaction, row.org_id, row.project_id or DEFAULT_PROJECT)
    transaction.session.add(row)
    issued = _shown(transaction, row)
    issued.key = token
    return issued


def list_keys(transaction: Transaction) -> list[Key]:
    transaction.caller.require_admin()
    return [_shown(transaction, row) for row in transaction.find(ApiKey) if _is_within(transaction, row)]


def revoke_key(transaction: Transaction, key_id: str) -> None:
    transaction.govern()
    row = transaction.find_one(ApiKey, id=key_id)
    if row is None or not _is_within(transaction, row):
        raise NotFound("There is no key with that id.")
    row.revoked_us = row.revoked_us or now_us()
    transaction.outdate_caches()


def key_row(transaction: Transaction, token: str, role: Role) -> ApiKey:
    return ApiKey(
        id=f"key_{secrets.token_hex(8)}",
        tenant_id=transaction.caller.tenant_id,
        digest=token_digest(transaction.vault, token),
        hint=token[: min(_HINT_CHARS, len(token) // 3)],
        role=role.value,
        created_us=now_us(),
    )


def _member_for(transaction: Transaction, email: str | None, org_id: str, project_id: str | None) -> MemberRow | None:
    """A member's key makes keys for that member alone, so that none outlives the membership."""
    own_id = transaction.caller.member_id
    own = transaction.find_one(MemberRow, id=own_id) if own_id else None
    named = None if email is None else membership_of(transaction, email, org_id, project_id)
    if own_id and (own is None or (named and named.email_digest != own.email_digest)):
        raise Forbidden("This key is tied to another member.")
    return own or named


def _is_within(transaction: Transaction, row: ApiKey) -> bool:
    return transaction.caller.may_touch(row.org_id, row.project_id)


def _shown(transaction: Transaction, row: ApiKey) -> Key:
    member = transaction.session.get(MemberRow, row.member_id) if row.member_id else None
    return Key(
        row.id,
        transaction.open(row.sealed_name, contexts.key_name(row.id), str) if row.sealed_name else None,
        row.hint,
        row.role,
        row.org_id,
        row.project_id,
        row.user_id,
        email_of(transaction, member) if member else None,
        "revoked" if row.revoked_us else "active",
        as_datetime(row.created_us),
        as_datetime(row.revoked_us or row.created_us),
    )
