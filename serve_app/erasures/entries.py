"""What the erasure log says. The kinds, the order of the fields and the hash are part of the stored format."""

import hashlib
from collections.abc import Iterable
from typing import Literal, TypeAlias
from uuid import UUID

import msgspec
from msgspec import Struct

Kind: TypeAlias = Literal[
    "tenant",
    "bank",
    "emptied",
    "memories",
    "traceless",
    "code",
    "block",
    "hard_reset",
    "soft_reset",
    "key",
    "member",
    "webhook",
    "project",
    "org",
]
"""An `emptied` bank keeps its key and its history. `traceless` memories took their history along."""

_LOGGING = """
WITH done(refusal) AS MATERIALIZED ({commit}), logged AS (
    INSERT INTO erasures (kind, tenant_id, subject, parts)
    SELECT r.kind, b.tenant_id, b.id, r.parts
    FROM jsonb_to_recordset(%b::jsonb) AS r(kind varchar, bank_id uuid, parts uuid[]),
    LATERAL (SELECT tenant_id, id FROM banks WHERE id = r.bank_id OFFSET 0) b
    WHERE (SELECT coalesce(refusal::text, '') FROM done) = '')
SELECT refusal FROM done
"""


class Erasure(Struct, array_like=True, gc=False):
    id: UUID
    erased_us: int
    kind: Kind
    tenant_id: int
    subject: str
    """The id of the bank, block, key, member or webhook, or the `project_key` of the project or org."""
    parts: list[UUID]
    """Within a bank: its memories' marks, or its files' ids."""


class Removal(Struct, gc=False):
    """What a commit takes out of a bank."""

    kind: Kind
    bank_id: UUID
    parts: list[UUID]


def mark_of(bank_id: UUID, memory_id: str) -> UUID:
    """An imported memory's id is its caller's choice, and may name someone."""
    return UUID(bytes=hashlib.sha256(bank_id.bytes + memory_id.encode()).digest()[:16])


def with_log(commit: str, parameters: list[object], removals: Iterable[Removal]) -> tuple[str, list[object]]:
    """One statement that also logs what `commit` removes, unless that refuses by returning a value."""
    if listed := list(removals):
        return _LOGGING.format(commit=commit), [*parameters, msgspec.json.encode(listed).decode()]
    return commit, parameters
