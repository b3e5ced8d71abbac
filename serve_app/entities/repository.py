"""The users, agents, apps and runs that have memories, from counts that each write keeps up."""

from typing import NamedTuple

from msgspec.structs import asdict

from serve_app.archive.repository import IN_REACH, banks_of
from serve_app.desk.transaction import Transaction
from serve_app.records.memory import Reach

TYPES = ("user", "agent", "app", "run")

_ORDERS = {"name": "place", "memories": "memories DESC, place", "updated": "updated_us DESC, place"}
ORDERS = tuple(_ORDERS)
# One row for each type's total, which has no name, and then the page. Only those leave Postgres.
# OFFSET 0 looks tallies up by their key: before a bulk import has been analysed, a join would be quadratic.
_ENTITIES = """
WITH reached AS (SELECT b.id, b.user_id, b.size, b.created_us, b.version FROM {banks} AND b.size > 0 AND {in_reach}),
found AS (
    SELECT type, name, sum(size)::bigint AS memories, min(created_us) AS created_us, max(updated_us) AS updated_us,
           array_position(ARRAY['user', 'agent', 'app', 'run'], type) AS place
    FROM (
        SELECT 'user' AS type, user_id AS name, size, created_us, version AS updated_us FROM reached WHERE user_id <> ''
        UNION ALL SELECT left(t.field, -3), t.name, t.size, t.created_us, t.updated_us
        FROM reached, LATERAL (SELECT * FROM tallies WHERE bank_id = reached.id AND name <> '' OFFSET 0) t
    ) counted WHERE %(containing)s = '' OR strpos(lower(name), lower(%(containing)s)) > 0 GROUP BY type, name
)
SELECT type, NULL, count(*), 0, 0 FROM found GROUP BY type UNION ALL (
    SELECT type, name, memories, created_us, updated_us FROM found WHERE type = coalesce(%(type)s, type)
    ORDER BY {order}, name COLLATE "C" OFFSET %(offset)s LIMIT %(limit)s::bigint)
"""


class EntityQuery(NamedTuple):
    type: str | None
    containing: str
    order: str
    offset: int = 0
    limit: int | None = None


class StoredEntity(NamedTuple):
    type: str
    name: str
    memories: int
    created_us: int
    updated_us: int


def list_entities(
    transaction: Transaction, reach: Reach, query: EntityQuery
) -> tuple[dict[str, int], list[StoredEntity]]:
    """How many there are of each type, and one part of the list."""
    statement = _ENTITIES.format(banks=banks_of(reach), in_reach=IN_REACH, order=_ORDERS[query.order])
    rows = list(map(StoredEntity._make, transaction.sql(statement, **query._asdict(), **asdict(reach))))
    totals = dict.fromkeys(TYPES, 0) | {row.type: row.memories for row in rows if not row.name}
    return totals, [row for row in rows if row.name]


def count_memories(transaction: Transaction, reach: Reach) -> int:
    [(count,)] = transaction.sql(f"SELECT sum(b.size) FROM {banks_of(reach)} AND {IN_REACH}", **asdict(reach))
    return int(count or 0)
