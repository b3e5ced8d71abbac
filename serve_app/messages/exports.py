"""What the ingress asks of any shard about exports."""

from typing import TypeAlias

from msgspec import Struct

from serve_app.messages.banks import Read
from serve_app.records.memory import Reach


class Order(Struct):
    """What is sealed of an export. The field names are part of the stored format."""

    reach: Reach
    request_json: str
    as_mem0_does: bool


class Export(Struct, array_like=True):
    id: str
    created_us: int
    order: Order


class SaveExport(Read, frozen=True):
    """Answered with it, and the size of its reach. Sent again, it leaves a spare export, which expires."""

    key_id: str
    order: Order
    filters: bytes

    @property
    def reach(self) -> Reach:
        return self.order.reach


class FindExport(Read, frozen=True):
    """Answered with a list of one or none. With no id, the key's latest, among those with `filters` if given."""

    reach: Reach
    key_id: str
    export_id: str | None
    filters: bytes | None


ExportMessage: TypeAlias = SaveExport | FindExport
