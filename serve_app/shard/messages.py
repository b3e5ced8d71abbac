"""What the ingress asks of a shard over the link."""

from typing import TypeAlias

from msgspec import Struct

from serve_app.filters.grammar import Filter
from serve_app.memories.records import Kind, Reach, Scope


class _Message(Struct, frozen=True, tag=True, array_like=True):
    pass


class Add(_Message, frozen=True):
    scope: Scope
    text: str
    kind: Kind = "memory"
    metadata_json: str = "{}"
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    timestamp_us: int | None = None


class Remove(_Message, frozen=True):
    scope: Scope
    memory_id: str


Change: TypeAlias = Add | Remove


class Search(_Message, frozen=True):
    """Answered with hits, best first."""

    scope: Scope
    query: str
    top_k: int
    condition: Filter | None = None


class Write(_Message, frozen=True):
    """Make all the changes or none. Answered with the id of each change's memory."""

    changes: list[Change]


class Purge(_Message, frozen=True):
    """Erase one user's banks. Answered with the number of memories that they held."""

    reach: Reach


class Stage(_Message, frozen=True):
    """First step of a write over several shards: encode, but lock nothing."""

    transaction: str
    changes: list[Change]


class Hold(_Message, frozen=True):
    """Second step: lock the banks. Answered with the memories' ids and the rows to commit."""

    transaction: str


class Finish(_Message, frozen=True):
    """Last step. `committed` is `None` if the coordinator does not know."""

    transaction: str
    committed: bool | None


Request: TypeAlias = Search | Write | Purge | Stage | Hold | Finish
