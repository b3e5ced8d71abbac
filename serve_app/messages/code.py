"""What the ingress asks about code, of the shard that owns the user."""

from typing import TypeAlias

from msgspec import Struct

from serve_app.messages.banks import Message, Read
from serve_app.outlining.outline import SourceFile
from serve_app.records.memory import Scope


class RepoRef(Struct, frozen=True, array_like=True):
    scope: Scope
    name: str


class PutFiles(Message, frozen=True):
    """Answered with how many of them were new or changed."""

    repo: RepoRef
    files: list[SourceFile]


class RemoveFiles(Message, frozen=True):
    """Answered with how many of them there were."""

    repo: RepoRef
    paths: list[str] | None
    """`None` for all."""


class ListFiles(Read, frozen=True):
    repo: RepoRef


class ListRepos(Read, frozen=True):
    scope: Scope


class SearchCode(Read, frozen=True):
    repo: RepoRef
    query: str
    top_k: int
    language: str | None
    path_prefix: str


class Localize(Read, frozen=True):
    repo: RepoRef
    report: str
    top_k: int
    explain: bool


CodeRequest: TypeAlias = PutFiles | RemoveFiles | ListFiles | ListRepos | SearchCode | Localize
