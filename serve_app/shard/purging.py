"""The change that empties a whole bank, for a shard and for a restore that erases it again."""

from uuid import UUID

from serve_app.kit.times import now_us
from serve_app.records.memory import Scope
from serve_app.records.rows import BankChange


def purge_of(bank_id: UUID, scope: Scope, epoch: int, version: int, size: int, *, traceless: bool) -> BankChange:
    change = BankChange.of(bank_id, scope, epoch, version, max(now_us(), version + 1))
    change.erase, change.growth = "bank" if traceless else "memories", -size
    return change
