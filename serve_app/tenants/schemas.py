"""Who is calling, and what their key allows."""

from enum import StrEnum

from msgspec import Struct

from serve_app.errors import Forbidden
from serve_app.memories.records import DEFAULT_ORG, DEFAULT_PROJECT, Reach, Scope


class Role(StrEnum):
    VIEWER = "VIEWER"
    MEMBER = "MEMBER"
    ADMIN = "ADMIN"


class Caller(Struct, frozen=True):
    """An authenticated key. Scopes come only from here, so each one has been checked against its ties."""

    tenant_id: int
    role: Role = Role.ADMIN
    org_id: str | None = None
    project_id: str | None = None
    user_id: str | None = None
    rate_limit_per_second: float | None = None

    def require_writer(self) -> None:
        if self.role == Role.VIEWER:
            raise Forbidden("This key may only read.")

    def reach(self, org_id: str | None, project_id: str | None, user_id: str | None) -> Reach:
        """All that the key may touch, narrowed by the ids that the request names."""
        return Reach(
            self.tenant_id,
            _within("org_id", org_id, self.org_id),
            _within("project_id", project_id, self.project_id),
            _within("user_id", user_id, self.user_id),
        )

    def scope(self, org_id: str | None, project_id: str | None, user_id: str) -> Scope:
        """The one bank that a request names."""
        reach = self.reach(org_id, project_id, user_id)
        return Scope(self.tenant_id, reach.org_id or DEFAULT_ORG, reach.project_id or DEFAULT_PROJECT, user_id)


def _within(field: str, named: str | None, tie: str | None) -> str | None:
    if tie is not None and named not in (None, tie):
        raise Forbidden(f"This key is tied to another {field}.")
    return tie or named
