"""The users, agents, apps and runs that have memories, from counts that each write keeps up."""

from typing import NamedTuple

from msgspec.structs import asdict

from serve_app.archive.repository import IN_REACH, banks_of
from serve_app.memories.records import Reach
from serve_app.metadata.transaction import Transaction

TYPES = ("user", "agent", "app", "run")

_ENTITIES = """
WITH reached AS (SELECT b.id, b.user_id, b.size, b.created_us, b.version FROM {banks} AND b.size > 0 AND {in_reach})
SELECT type, name, sum(size)::bigint, min(created_us), max(updated_us) FROM (
    SELECT 'user' AS type, user_id AS name, size, created_us, version AS updated_us FROM reached WHERE user_id <> ''
    UNION ALL SELECT left(t.field, -3), t.name, t.size, t.created_us, t.updated_us
    FROM reached JOIN tallies t ON t.bank_id = reached.id AND t.tenant_id = %(tenant_id)s
) counted GROUP BY type, name ORDER BY array_position(ARRAY['user', 'agent', 'app', 'run'], type), name COLLATE "C"
"""


class StoredEntity(NamedTuple):
    type: str
    name: str
    memories: int
    created_us: int
    updated_us: int


def list_entities(
    transaction: Transaction, reach: Reach, only_type: str | None, part: slice
) -> tuple[dict[str, int], list[StoredEntity]]:
    """How many there are of each type, and one part of the list."""
    rows = transaction.sql(_ENTITIES.format(banks=banks_of(reach), in_reach=IN_REACH), **asdict(reach))
    totals = dict.fromkeys(TYPES, 0)
    for row in rows:
        totals[row[0]] += 1
    return totals, list(map(StoredEntity._make, [row for row in rows if only_type in (None, row[0])][part]))


def count_memories(transaction: Transaction, reach: Reach) -> int:
    [(count,)] = transaction.sql(f"SELECT sum(b.size) FROM {banks_of(reach)} AND {IN_REACH}", **asdict(reach))
    return int(count or 0)
