"""Checks of the running cluster: its leases, its shards and its background work."""

import asyncio
from pathlib import Path

import msgspec

from serve_app.crypto.vault import Vault
from serve_app.doctor.findings import Finding, failure, ok, warning
from serve_app.doctor.postgres import Connection, one_row
from serve_app.encoding.model import MANIFEST, Manifest
from serve_app.errors import RetentiveError
from serve_app.link.address import LinkAddress
from serve_app.link.client import Links
from serve_app.messages.banks import Count
from serve_app.records.memory import PARTITIONS, Reach

ANSWER_TIMEOUT_S = 5
MAX_OUTBOX_LAG_S = 60

_LIVE = "shards WHERE expires_at > now()"
_OUTBOX = """
SELECT count(*), count(*) FILTER (WHERE attempts > 1), greatest(clock_us() - min(due_us), 0) / 1000000
FROM outbox WHERE webhook_id IN (SELECT id FROM webhooks WHERE is_active)
"""
_OUTDATED = "SELECT count(*), coalesce(sum(size), 0) FROM banks WHERE size > 0 AND encoder IS DISTINCT FROM %s"


def check_leases(connection: Connection) -> Finding:
    [leased] = one_row(connection, f"SELECT count(*) FROM leases WHERE shard_id IN (SELECT id FROM {_LIVE})")
    if leased == PARTITIONS:
        return ok("leases", f"All {PARTITIONS} partitions are leased.")
    advice = "If that lasts, see `serve status` and the shards' logs." if leased else "Is the server running?"
    return failure("leases", f"{PARTITIONS - leased} of {PARTITIONS} partitions have no shard. {advice}")


def check_shards(connection: Connection, vault: Vault) -> Finding:
    rows = connection.execute(f"SELECT id, node_id, socket_path, host, port FROM {_LIVE} ORDER BY host, port")
    shards = [LinkAddress(*row) for row in rows]
    if not shards:
        return failure("shards", "None is running. Start the server, or see `serve status`.")
    if silent := asyncio.run(_silent(shards, vault)):
        advice = "Run this on a node of the cluster, and let its nodes reach each other on every port."
        return failure("shards", f"Of {len(shards)}, these do not answer over the link: {', '.join(silent)}. {advice}")
    return ok("shards", f"{len(shards)} of {len(shards)} answer over the link.")


def check_outbox(connection: Connection) -> Finding:
    waiting, retried, lag_s = one_row(connection, _OUTBOX)
    text = f"{waiting:,} webhook deliveries wait"
    if lag_s > MAX_OUTBOX_LAG_S:
        advice = "Look for a dead receiver in the webhooks' delivery logs, and check that Metadata runs."
        return warning("outbox", f"{text}, the oldest {lag_s:,} s past its time. {advice}")
    if retried:
        return warning("outbox", f"{text}, {retried:,} after failing. The webhooks' delivery logs say why.")
    return ok("outbox", f"{text}.")


def check_encoding(connection: Connection, model_folder: Path) -> Finding:
    manifest = msgspec.json.decode((model_folder / MANIFEST).read_bytes(), type=Manifest)
    banks, memories = one_row(connection, _OUTDATED, manifest.encoder_id)
    if banks:
        advice = "If the server has the same RETENTIVE_MODEL, it is doing so; see `retentive server reencoding`."
        return warning("encoding", f"{banks:,} banks, with {memories:,} memories, await re-encoding. {advice}")
    return ok("encoding", "Every bank has this model's vectors.")


async def _silent(shards: list[LinkAddress], vault: Vault) -> list[str]:
    # As from another node, which proves the certificates too.
    links = Links(vault.link_authority, node_id="")

    async def answers(shard: LinkAddress) -> bool:
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT_S):
                await (await links.to(shard)).call(Count(Reach(0, None, None, None), True), int)
        except (RetentiveError, TimeoutError):
            return False
        return True

    answered = await asyncio.gather(*map(answers, shards))
    links.keep_only(set())
    return [f"{shard.host}:{shard.port}" for shard, does in zip(shards, answered, strict=True) if not does]
