"""The operator's view of all tenants and their keys."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import Session, col, func, select

from serve_app.access.tokens import new_token, token_digest
from serve_app.crypto import contexts
from serve_app.crypto.vault import Vault
from serve_app.desk.transaction import Transaction
from serve_app.errors import Conflict, NotFound, SetupError
from serve_app.governance.places import register_place
from serve_app.kit.times import now_us
from serve_app.records.callers import Caller, Role
from serve_app.records.memory import DEFAULT_ORG, DEFAULT_PROJECT
from serve_app.storage.store import Store
from serve_app.storage.tables import ApiKey, ProjectSize, Tenant
from serve_app.storage.unlocking import follow_root_key
from serve_app.tenants.erasure import Erasure
from serve_app.tenants.keys import issue_key, key_row, revoke_key
from serve_app.tenants.schemas import FIRST_TENANT, Holdings, KeyRequest

_HOLDINGS = """
SELECT (SELECT coalesce(sum(size), 0)::bigint FROM project_sizes WHERE {own}),
    (SELECT count(DISTINCT user_id) FROM banks WHERE {own} AND user_id <> '' AND size > 0),
    (SELECT count(*) FROM (
        SELECT org_id, id FROM projects WHERE {own} AND deleted_us IS NULL
        UNION SELECT org_id, project_id FROM project_sizes WHERE {own} AND size > 0) in_use),
    (SELECT count(*) FROM api_keys WHERE {own} AND revoked_us IS NULL),
    (SELECT count(*) FROM webhooks WHERE {own}),
    (SELECT count(*) FROM blocks WHERE {own}),
    (SELECT coalesce(sum(input_tokens + output_tokens), 0)::bigint FROM token_usage
     WHERE {own} AND day >= date_trunc('month', now() AT TIME ZONE 'UTC'))
""".format(own="tenant_id = %(tenant_id)s")


class TenantRepository:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._engine = store.engine
        self._vault: Vault = store.vault

    def create_tenant(self, name: str, **limits: float | None) -> None:
        with self._transaction() as session:
            is_new = self._insert(session, name, **limits)
            transaction = self._as_admin_of(session, name)
            if not is_new:
                raise Conflict(f"The tenant {name!r} exists. `retentive tenant limit` changes its limits.")
            transaction.outdate_caches()

    def list_tenants(self) -> Sequence[tuple[Tenant, int]]:
        """With their numbers of memories."""
        held = select(func.coalesce(func.sum(ProjectSize.size), 0)).where(ProjectSize.tenant_id == Tenant.id)
        with self._transaction() as session:
            rows = session.exec(select(Tenant, held.scalar_subquery()).order_by(col(Tenant.name)))
            return [(tenant, int(memories)) for tenant, memories in rows]

    def named(self, name: str) -> Tenant:
        with self._transaction() as session:
            return _tenant_named(session, name)

    def holdings(self, tenant_id: int) -> Holdings:
        with self._transaction() as session:
            return Holdings(*Transaction(session, self._vault, Caller(tenant_id)).sql(_HOLDINGS)[0])

    def erasure_of(self, tenant_id: int) -> Erasure:
        return Erasure(self._store, tenant_id)

    def create_key(self, tenant_name: str, request: KeyRequest | None = None) -> str:
        """Make a key, and its tenant if need be."""
        with self._transaction() as session:
            return str(issue_key(self._as_admin_of(session, tenant_name), request or KeyRequest(role="ADMIN")).key)

    def server_token(self, *, renew: bool = False, chosen: str | None = None) -> str:
        """The first tenant's key: the only one that can be shown again. Made if there is none in force."""
        with self._transaction() as session:
            first_tenant = self._as_admin_of(session, FIRST_TENANT)
            in_force = select(ApiKey).where(col(ApiKey.sealed_token).is_not(None), col(ApiKey.revoked_us).is_(None))
            if (key := session.exec(in_force).first()) and key.sealed_token:
                token = self._vault.root.open(key.sealed_token, contexts.server_token(key.id)).decode()
                if not renew and chosen in (None, token):
                    return token
                revoke_key(first_tenant, key.id)
                key.sealed_token = None
            token = new_token("mblk") if chosen is None else self._checked(session, chosen)
            key = key_row(first_tenant, token, Role.ADMIN)
            key.sealed_token = self._vault.root.seal(token.encode(), contexts.server_token(key.id))
            session.add(key)
            return token

    def list_keys(self, tenant_name: str | None = None) -> Sequence[tuple[Tenant, ApiKey]]:
        query = select(Tenant, ApiKey).join(ApiKey).order_by(col(Tenant.name), col(ApiKey.created_us))
        with self._transaction() as session:
            if tenant_name is not None:
                query = query.where(Tenant.id == _tenant_named(session, tenant_name).id)
            return session.exec(query).all()

    def revoke_key(self, id_or_token: str) -> str:
        """Revoke a key and return its id."""
        matches = (ApiKey.id == id_or_token) | (ApiKey.digest == token_digest(self._vault, id_or_token))
        with self._transaction() as session:
            key = session.exec(select(ApiKey).where(matches)).first()
            if key is None:
                raise NotFound("There is no such key. `retentive key list` shows their ids.")
            revoke_key(Transaction(session, self._vault, Caller(key.tenant_id)), key.id)
            return key.id

    def set_limits(self, tenant_name: str, **limits: float | None) -> None:
        """By the names of the tenant's columns."""
        with self._transaction() as session:
            tenant = _tenant_named(session, tenant_name).sqlmodel_update(limits)
            Transaction(session, self._vault, Caller(tenant.id)).outdate_caches()

    @contextmanager
    def _transaction(self) -> Iterator[Session]:
        with Session(self._engine, expire_on_commit=False) as session, session.begin():
            follow_root_key(session.connection(), self._vault)
            yield session

    def _checked(self, session: Session, token: str) -> str:
        if not re.fullmatch(r"[!-~]{16,256}", token):
            raise SetupError("`auth_token` must be 16 to 256 ASCII characters, with no space.")
        if session.exec(select(ApiKey).where(ApiKey.digest == token_digest(self._vault, token))).first():
            raise SetupError("`auth_token` has been revoked, or is another key already. Choose a new one.")
        return token

    def _insert(self, session: Session, name: str, **limits: float | None) -> bool:
        """False if the name is taken."""
        tenant_id = secrets.randbits(52)
        new_tenant = insert(Tenant).values(
            id=tenant_id, name=name, wrapped_key=self._vault.new_tenant_key(tenant_id), created_us=now_us(), **limits
        )
        inserting = new_tenant.on_conflict_do_nothing(index_elements=["name"]).returning(col(Tenant.id))
        return session.exec(inserting).first() is not None

    def _as_admin_of(self, session: Session, name: str) -> Transaction:
        self._insert(session, name)
        transaction = Transaction(session, self._vault, Caller(_tenant_named(session, name).id))
        transaction.govern()
        # Asked under the lock, which an erasure takes too.
        if not transaction.sql("SELECT 1 FROM tenants WHERE id = %(tenant_id)s AND erasing_us IS NULL"):
            raise Conflict(f"The tenant {name!r} is being erased. `retentive tenant erase` finishes that.")
        register_place(transaction, DEFAULT_ORG, DEFAULT_PROJECT)
        return transaction


def _tenant_named(session: Session, name: str) -> Tenant:
    tenant = session.exec(select(Tenant).where(Tenant.name == name)).first()
    if tenant is None:
        raise NotFound(f"There is no tenant named {name!r}.")
    return tenant
