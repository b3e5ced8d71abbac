"""What a key is and where it may work, and the shards as its tenant may see them."""

from importlib.metadata import version

from msgspec import Struct
from msgspec.structs import asdict

from serve_app.archive.repository import IN_REACH, banks_of
from serve_app.desk.transaction import Transaction
from serve_app.governance.organizations import list_orgs
from serve_app.governance.policy import content_of
from serve_app.records.memory import PARTITIONS, Reach
from serve_app.storage.tables import ProjectRow, Tenant

_VERSION = version("retentive")
_PROJECT_SIZES = "SELECT org_id, project_id, sum(size)::bigint FROM ({sizes}) sizes GROUP BY 1, 2 HAVING sum(size) > 0"
_SHARDS = """
SELECT s.id, count(l.partition), coalesce(sum(held.size), 0)::bigint, s.expires_at > now()
FROM leases l LEFT JOIN (SELECT partition, sum(size) AS size FROM ({sizes}) sizes GROUP BY 1) held USING (partition)
JOIN shards s ON s.id = l.shard_id GROUP BY s.id
"""
_SIZES = "SELECT org_id, project_id, partition, size FROM "
_OF_PROJECTS = """project_sizes WHERE tenant_id = %(tenant_id)s
AND org_id = coalesce(%(org_id)s, org_id) AND project_id = coalesce(%(project_id)s, project_id)"""


class Place(Struct):
    org_id: str
    org_name: str
    project_id: str
    name: str
    registered: bool
    memories: int


class KeyAccount(Struct):
    version: str
    tenant: str
    key_id: str
    role: str
    org_id: str | None
    project_id: str | None
    user_id: str | None
    projects: list[Place]
    """Those that are registered or hold memories, with the key's own first."""


class ShardState(Struct):
    name: str
    status: str
    partitions: int
    memories: int


class Shards(Struct):
    partitions: int
    unserved_partitions: int
    shards: list[ShardState]


def read_account(transaction: Transaction, reach: Reach) -> KeyAccount:
    caller, home = transaction.caller, reach.scope()
    rows = transaction.sql(_PROJECT_SIZES.format(sizes=_sizes(reach)), **asdict(reach))
    sizes, names, org_names = {(org, project): size for org, project, size in rows}, {}, {}
    if caller.user_id is None:
        org_names = {org.id: org.name for org in list_orgs(transaction)}
        for row in transaction.find(ProjectRow, deleted_us=None):
            if caller.may_touch(row.org_id, row.id):
                names[row.org_id, row.id] = content_of(transaction, row).get("name", row.id)
    places = [
        Place(ids[0], org_names.get(ids[0], ids[0]), ids[1], names.get(ids, ids[1]), ids in names, sizes.get(ids, 0))
        for ids in dict.fromkeys([(home.org_id, home.project_id), *names, *sorted(sizes)])
    ]
    tenant = transaction.session.get_one(Tenant, caller.tenant_id).name
    ties = caller.org_id, caller.project_id, caller.user_id
    return KeyAccount(_VERSION, tenant, caller.key_id, caller.role.value, *ties, places)


def read_shards(transaction: Transaction, reach: Reach) -> Shards:
    """A shard's name is a keyed hash, which says nothing of where it runs."""
    rows = transaction.sql(_SHARDS.format(sizes=_sizes(reach)), **asdict(reach))
    shards = [
        ShardState(f"shard-{transaction.digest(b'shard', id_.encode())[:3].hex()}", "up" if live else "down", *counts)
        for id_, *counts, live in rows
    ]
    served = sum(shard.partitions for shard in shards if shard.status == "up")
    return Shards(PARTITIONS, PARTITIONS - served, sorted(shards, key=lambda shard: shard.name))


def _sizes(reach: Reach) -> str:
    return _SIZES + (_OF_PROJECTS if reach.user_id is None else f"{banks_of(reach)} AND {IN_REACH}")
