"""One caller's transaction on the records that are not memories. It sees that caller's tenant alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from serve_app.crypto.sealing import Sealer
from serve_app.crypto.vault import Vault
from serve_app.records.callers import Caller
from serve_app.storage.tables import Tenant, TenantRecord

Row = TypeVar("Row", bound=TenantRecord)
Content = TypeVar("Content")


class Transaction:
    def __init__(self, session: Session, vault: Vault, caller: Caller) -> None:
        self.session = session
        self.vault = vault
        self.caller = caller
        self.outdates_caches = False
        # Before any row is read: a rotation of the tenant's key takes no step until this transaction ends.
        self.sql("SELECT lock_key(%(tenant_id)s, false)")

    def find(self, table: type[Row], *conditions: ColumnElement[bool] | bool, **values: object) -> Sequence[Row]:
        """Oldest first."""
        query = select(table).where(*conditions).filter_by(tenant_id=self.caller.tenant_id, **values)
        return self.session.exec(query.order_by(col(table.created_us))).all()

    def find_one(self, table: type[Row], **values: object) -> Row | None:
        return next(iter(self.find(table, **values)), None)

    def sql(self, statement: str, **parameters: object) -> Sequence[Any]:
        parameters["tenant_id"] = self.caller.tenant_id
        result = self.session.connection().exec_driver_sql(statement, parameters)
        return result.all() if result.returns_rows else []

    def govern(self) -> None:
        """Require an admin, and wait for the tenant's other changes of governance to end."""
        self.caller.require_admin()
        self.lock_tenant()

    def lock_tenant(self) -> None:
        self.sql("SELECT pg_advisory_xact_lock(%(tenant_id)s)")

    def outdate_caches(self) -> None:
        """Have every ingress replica forget the keys and projects that it knows."""
        self.sql("UPDATE keys_version SET version = version + 1")
        self.outdates_caches = True

    def seal(self, content: object, context: str) -> bytes:
        return self._sealer.seal(msgspec.json.encode(content), context)

    def open(self, sealed: bytes, context: str, shape: type[Content]) -> Content:
        return msgspec.json.decode(self._sealer.open(sealed, context), type=shape)

    def digest(self, purpose: bytes, value: bytes) -> bytes:
        return self.vault.digest(purpose, b"%d:%b" % (self.caller.tenant_id, value))

    @cached_property
    def _sealer(self) -> Sealer:
        # Not the session's copy of the row, which may predate the lock.
        wrapped_key = self.session.exec(select(Tenant.wrapped_key).where(Tenant.id == self.caller.tenant_id)).one()
        return self.vault.tenant_sealer(self.caller.tenant_id, wrapped_key)
