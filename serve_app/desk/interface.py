"""What the other deployments ask of Metadata. No content in the clear passes through here."""

from typing import Literal, Protocol
from uuid import UUID

from msgspec import Struct

from serve_app.crypto.vault import SealedSecrets
from serve_app.link.address import LinkAddress
from serve_app.records.callers import Caller
from serve_app.records.rows import BankChange

JobQueue = Literal["extractions", "blocks"]
JOB_LEASE_S = 20


class Pulse(Struct, frozen=True):
    keys_version: int
    leases: list[tuple[LinkAddress, list[int]]]


class Metadata(Protocol):
    async def sealed_secrets(self) -> SealedSecrets:
        """Answers once the store is migrated and open."""

    async def pulse(self) -> Pulse: ...

    async def find_caller(self, key_digest: bytes) -> Caller | None: ...

    async def transact(self, sealed_operation: bytes) -> bytes:
        """See `Desk`."""

    async def tend_jobs(self, queue: JobQueue, running: list[UUID]) -> list[int]:
        """Renews the leases of a replica's jobs, and returns the tenants that have jobs which nobody holds."""

    async def commit(self, changes: list[BankChange]) -> None:
        """Commit what several shards have prepared, in one transaction."""
