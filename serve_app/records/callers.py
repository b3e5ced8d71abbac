"""Who is calling, and what their key allows."""

from enum import StrEnum

from msgspec import Struct

from serve_app.errors import Forbidden
from serve_app.records.memory import Reach


class Role(StrEnum):
    VIEWER = "VIEWER"
    MEMBER = "MEMBER"
    ADMIN = "ADMIN"

    @staticmethod
    def named(name: str) -> "Role":
        return Role(_MEM0_ROLES.get(name, name))

    def rank(self) -> int:
        return list(Role).index(self)


_MEM0_ROLES = {"READER": "VIEWER", "OWNER": "ADMIN"}
ROLE_NAMES = ("MEMBER", "ADMIN", "VIEWER", *_MEM0_ROLES)


class Caller(Struct, frozen=True):
    """An authenticated key. Scopes come only from here, so each one has been checked against its ties."""

    tenant_id: int
    role: Role = Role.ADMIN
    org_id: str | None = None
    project_id: str | None = None
    user_id: str | None = None
    rate_limit_per_second: float | None = None
    key_id: str = ""
    member_id: str | None = None
    tenant_name: str = ""

    def require_writer(self) -> None:
        if self.role == Role.VIEWER:
            raise Forbidden("This key may only read.")

    def require_no_user_tie(self) -> None:
        if self.user_id is not None:
            raise Forbidden("This key is tied to one user, and may only touch that user's memories.")

    def require_admin(self) -> None:
        self.require_no_user_tie()
        if self.role != Role.ADMIN:
            raise Forbidden("Only a key with the role ADMIN may do this.")

    def require_whole_tenant(self) -> None:
        if (self.org_id, self.project_id, self.user_id) != (None, None, None):
            raise Forbidden("This concerns the whole tenant, and this key is tied to a part of it.")

    def may_touch(self, org_id: str | None, project_id: str | None) -> bool:
        """`None` stands for all of them."""
        return self.org_id in (None, org_id) and self.project_id in (None, project_id)

    def reach(self, org_id: str | None, project_id: str | None, user_id: str | None) -> Reach:
        """All that the key may touch, narrowed by the ids that the request names."""
        return Reach(
            self.tenant_id,
            _within("org_id", org_id, self.org_id),
            _within("project_id", project_id, self.project_id),
            _within("user_id", user_id, self.user_id),
        )


def _within(field: str, named: str | None, tie: str | None) -> str | None:
    if tie is not None and named not in (None, tie):
        raise Forbidden(f"This key is tied to another {field}.")
    return tie or named
