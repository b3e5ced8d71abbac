"""A memory, and the scope that it lives in."""

import zlib
from typing import Literal

from msgspec import Struct

DEFAULT_ORG = "default_org"
DEFAULT_PROJECT = "default_project"
PARTITIONS = 256
"""Part of the stored format: each bank's row records its partition."""

Kind = Literal["memory", "code", "decision", "fact"]


def partition_of(tenant_id: int, user_id: str) -> int:
    return zlib.crc32(f"{tenant_id}:{user_id}".encode()) % PARTITIONS


class Scope(Struct, frozen=True, array_like=True, order=True, gc=False):
    """Names one bank."""

    tenant_id: int
    org_id: str
    project_id: str
    user_id: str

    @property
    def partition(self) -> int:
        return partition_of(self.tenant_id, self.user_id)


class Reach(Struct, frozen=True, array_like=True):
    """Names a tenant's banks, with `None` for any."""

    tenant_id: int
    org_id: str | None
    project_id: str | None
    user_id: str | None

    def covers(self, scope: Scope) -> bool:
        return (
            self.tenant_id == scope.tenant_id
            and self.org_id in (None, scope.org_id)
            and self.project_id in (None, scope.project_id)
            and self.user_id in (None, scope.user_id)
        )


class Memory(Struct, frozen=True, array_like=True, gc=False):
    id: str
    text: str
    kind: Kind
    metadata_json: str
    """Kept as text, which is small and goes into a response unparsed."""
    agent_id: str | None
    app_id: str | None
    run_id: str | None
    created_us: int
    updated_us: int
    stated_us: int
    """When it was last said, repeats included. Unique within a bank."""


class Hit(Struct, frozen=True, array_like=True, gc=False):
    memory: Memory
    score: float
    span: tuple[int, int]
    """The characters of the passage that matched best."""
