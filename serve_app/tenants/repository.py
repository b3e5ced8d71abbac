"""The operator's view of all tenants and their keys."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import Session, col, select

from serve_app.crypto.vault import Vault
from serve_app.errors import NotFound, SetupError
from serve_app.governance.places import register_place
from serve_app.kit.times import now_us
from serve_app.memories.records import DEFAULT_ORG, DEFAULT_PROJECT
from serve_app.metadata.transaction import Transaction
from serve_app.storage.store import Store
from serve_app.storage.tables import ApiKey, Tenant
from serve_app.tenants.keys import issue_key, key_row, revoke_key
from serve_app.tenants.schemas import FIRST_TENANT, Caller, KeyRequest, Role
from serve_app.tenants.tokens import new_token, token_digest


class TenantRepository:
    def __init__(self, store: Store) -> None:
        self._engine = store.engine
        self._vault: Vault = store.vault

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
                token = self._vault.root.open(key.sealed_token, f"token:{key.id}").decode()
                if not renew and chosen in (None, token):
                    return token
                revoke_key(first_tenant, key.id)
                key.sealed_token = None
            token = new_token("mblk") if chosen is None else self._checked(session, chosen)
            key = key_row(first_tenant, token, Role.ADMIN)
            key.sealed_token = self._vault.root.seal(token.encode(), f"token:{key.id}")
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
            yield session

    def _checked(self, session: Session, token: str) -> str:
        if not re.fullmatch(r"[!-~]{16,256}", token):
            raise SetupError("`auth_token` must be 16 to 256 ASCII characters, with no space.")
        if session.exec(select(ApiKey).where(ApiKey.digest == token_digest(self._vault, token))).first():
            raise SetupError("`auth_token` has been revoked, or is another key already. Choose a new one.")
        return token

    def _as_admin_of(self, session: Session, name: str) -> Transaction:
        tenant_id = secrets.randbits(52)
        new_tenant = insert(Tenant).values(
            id=tenant_id, name=name, wrapped_key=self._vault.new_tenant_key(tenant_id), created_us=now_us()
        )
        session.exec(new_tenant.on_conflict_do_nothing(index_elements=["name"]))
        transaction = Transaction(session, self._vault, Caller(_tenant_named(session, name).id))
        transaction.govern()
        register_place(transaction, DEFAULT_ORG, DEFAULT_PROJECT)
        return transaction


def _tenant_named(session: Session, name: str) -> Tenant:
    tenant = session.exec(select(Tenant).where(Tenant.name == name)).first()
    if tenant is None:
        raise NotFound(f"There is no tenant named {name!r}.")
    return tenant
