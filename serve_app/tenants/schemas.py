"""What is asked and told of tenants and their keys."""

from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import UNSET, Meta, Struct, UnsetType

FIRST_TENANT = "default"


class KeyRequest(Struct, forbid_unknown_fields=True):
    """A misspelt tie would make a wider key than was meant, so unknown fields are refused."""

    name: Annotated[str, Meta(max_length=256)] | None = None
    role: Annotated[str | None, Meta(description="By default MEMBER, or the member's own.")] = None
    org_id: str | int | None = None
    project_id: str | int | None = None
    user_id: str | int | None = None
    member: Annotated[str | None, Meta(description="A member's e-mail address.")] = None


class Key(Struct):
    id: str
    name: str | None
    hint: str
    role: str
    org_id: str | None
    project_id: str | None
    user_id: str | None
    member: str | None
    status: str
    created_at: datetime
    updated_at: datetime
    key: str | UnsetType = UNSET
    """Only when it is made."""


class Holdings(NamedTuple):
    memories: int
    users: int
    projects: int
    active_keys: int
    webhooks: int
    blocks: int
    tokens_this_month: int
