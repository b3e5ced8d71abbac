"""Keeps a shard's share of the partitions leased, from a thread of its own.

One row in `shards` carries the expiry of all of a shard's leases. Taking over means deleting a lapsed
row, which frees its leases; so a renewal that finds its row proves that nobody has taken over.
"""

import hashlib
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psycopg
from msgspec.structs import astuple
from psycopg.errors import LockNotAvailable

from serve_app.errors import TryAgain
from serve_app.kit.faults import logger
from serve_app.link.address import LinkAddress
from serve_app.records.memory import PARTITIONS
from serve_app.storage.database import connect

LEASE_S = 5.0
CLOCK_MARGIN_S = 0.25
TICK_S = 0.5
GRACE_S = 2.0
"""After an outage of Postgres every lease has lapsed. Shards get this long to renew theirs and keep their banks."""

Connection = psycopg.Connection[tuple[Any, ...]]

_RENEW = "UPDATE shards SET expires_at = now() + make_interval(secs => %s) WHERE id = %s"
_JOIN = """
INSERT INTO shards (expires_at, id, node_id, socket_path, host, port)
VALUES (now() + make_interval(secs => %s), %s, %s, %s, %s, %s)
"""
_RELEASE = "UPDATE leases SET shard_id = NULL WHERE shard_id = %s AND partition <> ALL (%s::int[])"
_CLAIM = "UPDATE leases SET shard_id = %s, epoch = epoch + 1 WHERE shard_id IS NULL AND partition = ANY (%s::int[])"


def share_of(shard_id: str, shard_ids: list[str]) -> set[int]:
    """Rendezvous hashing: all shards agree without talking, and a change moves only what it must."""

    def owner(partition: int) -> str:
        return max(shard_ids, key=lambda id_: hashlib.blake2s(f"{id_}:{partition}".encode()).digest())

    return {partition for partition in range(PARTITIONS) if owner(partition) == shard_id}


class LeaseKeeper:
    def __init__(self, conninfo: str) -> None:
        self._conninfo = conninfo
        self._stopping = threading.Event()
        self._valid_until = 0.0
        self._take_over_from = 0.0
        self._peers: list[str] = []
        self._share: set[int] = set()
        self._settled = False
        self.epochs: dict[int, int] = {}
        """The epoch of each partition held. Replaced whole, never changed in place."""

    def start(self, address: LinkAddress, on_change: Callable[[], object]) -> None:
        """`on_change` is called from the keeper's thread."""
        self._address = address
        self._on_change = on_change
        self._thread = threading.Thread(target=self._run, name="leases", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Hand the partitions back, so that others need not wait for the leases to lapse."""
        self._stopping.set()
        self._thread.join()
        self.epochs = {}
        with suppress(psycopg.Error), psycopg.connect(self._conninfo, autocommit=True) as connection:
            connection.execute("DELETE FROM shards WHERE id = %s", [self._address.id])

    def is_running(self) -> bool:
        return self._thread.is_alive()

    def valid_epochs(self) -> dict[int, int]:
        # Validity is read first: the keeper empties `epochs` before it extends a lease that was lost.
        return self.epochs if time.monotonic() < self._valid_until else {}

    def seconds_left(self) -> float:
        return max(0.0, self._valid_until - time.monotonic())

    def epoch_of(self, partition: int) -> int:
        epoch = self.valid_epochs().get(partition)
        if epoch is None:
            raise TryAgain("The memories are moving between shards; try again shortly.")
        return epoch

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with connect(self._conninfo, autocommit=True) as connection:
                    # A long write may hold a lease row, and must not delay the next renewal.
                    connection.execute("SET lock_timeout = '1s'")
                    while not self._stopping.is_set():
                        self._renew(connection)
                        self._rebalance(connection)
                        self._stopping.wait(TICK_S if self._settled else TICK_S / 5)
            except psycopg.Error as error:
                logger.warning("Leases could not be kept: %s", type(error).__name__)
                if not isinstance(error, LockNotAvailable):
                    self._take_over_from = math.inf
                self._stopping.wait(TICK_S)

    def _renew(self, connection: Connection) -> None:
        asked_at = time.monotonic()
        if not connection.execute(_RENEW, [LEASE_S, self._address.id]).rowcount:
            self._settled = False
            self._publish({})
            connection.execute(_JOIN, [LEASE_S, *astuple(self._address)])
        self._valid_until = asked_at + LEASE_S - CLOCK_MARGIN_S

    def _rebalance(self, connection: Connection) -> None:
        me = self._address.id
        if self._take_over_from == math.inf:
            self._take_over_from = time.monotonic() + GRACE_S
        if time.monotonic() >= self._take_over_from:
            connection.execute("DELETE FROM shards WHERE expires_at < now()")
        peers = sorted({me, *(id_ for (id_,) in connection.execute("SELECT id FROM shards"))})
        if peers != self._peers:
            self._peers, self._share, self._settled = peers, share_of(me, peers), False
        if self._settled:
            return
        # Stop answering for a partition before anyone else can start.
        self._publish({partition: epoch for partition, epoch in self.epochs.items() if partition in self._share})
        connection.execute(_RELEASE, [me, list(self._share)])
        connection.execute(_CLAIM, [me, list(self._share)])
        self._publish(
            dict(connection.execute("SELECT partition, epoch FROM leases WHERE shard_id = %s", [me]).fetchall())
        )
        self._settled = self.epochs.keys() == self._share

    def _publish(self, epochs: dict[int, int]) -> None:
        if epochs != self.epochs:
            self.epochs = epochs
            self._on_change()
