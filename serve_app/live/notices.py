"""What replicas tell each other of blocks, through Postgres. It is sealed, since Postgres may queue it on disk."""

from base64 import b64decode, b64encode
from uuid import UUID

import msgspec
from msgspec import Struct

from serve_app.crypto.sealing import Sealer
from serve_app.desk.transaction import Transaction

TOPIC = "retentive_blocks"
MAX_CHUNK_CHARS = 900
"""A payload has 8,000 bytes. In base64, that holds the longest ids and this many characters of four bytes each."""


class Notice(Struct, frozen=True, array_like=True):
    """That a block has changed or, with `chunk`, a piece of the reply that it is writing."""

    tenant_id: int
    org_id: str
    project_id: str
    name: str
    ended_lease: UUID | None = None
    chunk: str | None = None


def sealed(notice: Notice, transit: Sealer) -> str:
    return b64encode(transit.seal(msgspec.msgpack.encode(notice), "notice")).decode()


def opened(payload: str, transit: Sealer) -> Notice:
    return msgspec.msgpack.decode(transit.open(b64decode(payload), "notice"), type=Notice)


def notify(transaction: Transaction, notice: Notice) -> None:
    transaction.sql(f"SELECT pg_notify('{TOPIC}', %(payload)s)", payload=sealed(notice, transaction.vault.transit))
