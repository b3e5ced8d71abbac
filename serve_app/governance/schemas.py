"""The bodies of the routes for organisations, projects and members."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from serve_app.http.values import CategoryList

Name = Annotated[str, Meta(max_length=256, pattern=r"\S")]
Prose = Annotated[str, Meta(max_length=100_000)] | None


class OrgFields(Struct, kw_only=True):
    name: Name
    description: Prose = None


class Org(OrgFields, kw_only=True):
    id: str
    org_id: str
    owner_id: str | None
    created_at: datetime
    updated_at: datetime
    message: str | UnsetType = UNSET


class ProjectFields(Struct, kw_only=True):
    """The field names are part of the stored format."""

    name: Name | UnsetType = UNSET
    description: Prose | UnsetType = UNSET
    custom_instructions: Prose | UnsetType = UNSET
    custom_categories: CategoryList | UnsetType | None = UNSET
    agent_custom_instructions: Prose | UnsetType = UNSET
    inclusion_prompt: Prose | UnsetType = UNSET
    exclusion_prompt: Prose | UnsetType = UNSET
    extraction_model: Annotated[str | None, Meta(description='provider/model, or "none".')] | UnsetType = UNSET
    multilingual: Any = UNSET
    decay: Any = UNSET
    memory_depth: Any = UNSET
    usecase_setting: Any = UNSET
    retrieval_criteria: Any = UNSET
    enable_graph: Any = UNSET
    version: Any = UNSET


class Project(ProjectFields, kw_only=True):
    id: str
    project_id: str
    org_id: str
    created_at: datetime
    updated_at: datetime
    message: str | UnsetType = UNSET


class MemberFields(Struct):
    email: Annotated[str, Meta(max_length=320)]
    role: Annotated[str | None, Meta(description="MEMBER, ADMIN or VIEWER; or Mem0's OWNER or READER.")] = None


class Member(Struct):
    id: str
    org_id: str
    project_id: str | None
    email: str
    username: str
    user_id: str
    role: str
    status: str
    added_at: datetime
    created_at: datetime
    updated_at: datetime
    message: str | UnsetType = UNSET


class Members(Struct):
    members: list[Member]


class Deleted(Struct):
    message: str
    memories_remaining: int
    memories_deleted: int
