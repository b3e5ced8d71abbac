"""What the ingress asks of a shard over the link."""

from typing import TypeAlias

from msgspec import Struct

from serve_app.filters.grammar import View
from serve_app.messages.census import Census
from serve_app.records.changes import Cause, Change, Taxonomy
from serve_app.records.memory import Memory, Position, Reach, Record, Scope
from serve_app.records.rows import ChangeType


class Message(Struct, frozen=True, tag=True, array_like=True):
    pass


class Read(Message, frozen=True):
    """Changes nothing, so it may be sent again."""


class BankRef(Struct, frozen=True, array_like=True, gc=False):
    scope: Scope
    partition: int
    size: int


# To the shard that owns the banks.


class Asked(Struct, frozen=True, array_like=True):
    query: str
    top_k: int
    explain: bool = False
    reference_us: int | None = None
    """The time that "yesterday" is counted from, if it is not now."""


class Search(Read, frozen=True):
    """Answered with hits, best first."""

    scope: Scope
    asked: Asked
    view: View


class Survey(Read, frozen=True):
    """For a search over several shards. Answered with a census."""

    banks: list[BankRef]
    query: str


class SentQuery(Struct, frozen=True, array_like=True):
    encoder_id: str
    vector: bytes
    words: bytes
    bytes_per_word: int


class SearchAcross(Read, frozen=True):
    banks: list[BankRef]
    asked: Asked
    encoded: SentQuery
    view: View
    census: Census | None


class Newest(Read, frozen=True):
    """Answered with the number of memories in the view, and the positions of the first `count`."""

    banks: list[BankRef]
    view: View
    count: int
    before: Position | None


class Write(Message, frozen=True):
    """Make all the changes or none. Answered with a `Done` for each, which has its memory if `echo` is set."""

    changes: list[Change]
    cause: Cause | None
    taxonomies: dict[str, dict[str, Taxonomy]] = {}
    """By org and project."""
    echo: bool = False

    @property
    def tenant_id(self) -> int:
        return self.changes[0].scope.tenant_id


class Purge(Message, frozen=True):
    """Empty these users' banks without loading them. Answered with the number of memories that they held."""

    reach: Reach
    user_ids: list[str]
    cause: Cause
    traceless: bool
    """History and the banks' keys go too."""


class Sweep(Message, frozen=True):
    """Remove what is in the view. Answered with the number of memories that that was."""

    banks: list[BankRef]
    view: View
    cause: Cause
    traceless: bool


class Consolidate(Message, frozen=True):
    """Answered with how many memories were merged away, and how many remain."""

    banks: list[BankRef]
    view: View
    threshold: float
    cause: Cause


class Stage(Message, frozen=True):
    """First step of a write over several shards: encode, but lock nothing."""

    transaction: str
    write: Write


class Hold(Message, frozen=True):
    """Second step: lock the banks. Answered with what will have been done, and the rows to commit."""

    transaction: str


class Finish(Message, frozen=True):
    """Last step. `committed` is `None` if the coordinator does not know."""

    transaction: str
    committed: bool | None


# To any shard, which answers from Postgres and loads no bank.


class FindBanks(Read, frozen=True):
    """The banks that hold memories, of any of `user_ids` and with any of `tags`, where those are given."""

    reach: Reach
    user_ids: list[str] | None = None
    tags: list[tuple[str, str]] | None = None
    with_empty: bool = False


class Prepare(Read, frozen=True):
    """First step of a search over many banks. Answered with them and the query, encoded while Postgres looked."""

    banks: FindBanks
    query: str


class FindProjects(Read, frozen=True):
    """Answered with the reach of each project that holds memories."""

    reach: Reach


class Fetch(Read, frozen=True):
    """Answered with the records that exist, in the order asked for."""

    reach: Reach
    memory_ids: list[str]


class Locate(Read, frozen=True):
    """Answered with the scope of each memory that exists, by id."""

    reach: Reach
    memory_ids: list[str]


class ReadHistory(Read, frozen=True):
    reach: Reach
    memory_id: str


class Revision(Struct, array_like=True):
    """An entry of a memory's history, with what it said afterwards. Nothing is said of a deleted one."""

    event: ChangeType
    created_us: int
    scope: Scope
    after: Memory | None


class Count(Read, frozen=True):
    """How many memories a project or one bank holds."""

    reach: Reach
    with_hidden: bool


class ReadRows(Read, frozen=True):
    """Read `limit` memories of a project or one bank, in a list's order, and keep those in the view."""

    reach: Reach
    view: View
    limit: int
    offset: int = 0
    before: Position | None = None
    stored_by_us: int | None = None


class RowsRead(Struct, array_like=True):
    records: list[Record]
    last: Position | None
    """Where to go on from; `None` at the end."""


class ReadPage(Read, frozen=True):
    """Of a project or one bank, newest first. Answered with one page, or none if the view needs a bank to be loaded."""

    reach: Reach
    view: View
    limit: int
    offset: int
    before: Position | None


class Page(Struct, array_like=True):
    total: int
    records: list[Record]
    last: Position | None
    """Where the next page starts; `None` if there is none."""


class RecordEvent(Read, frozen=True):
    """For a request that changed nothing. Sent again, it is not recorded again."""

    cause: Cause
    latency_ms: float
    error: str | None

    @property
    def reach(self) -> Reach:
        return self.cause.reach


BankRequest: TypeAlias = Search | Survey | SearchAcross | Newest | Write | Purge | Sweep | Consolidate
StoreRequest: TypeAlias = (
    FindBanks | FindProjects | Fetch | Locate | ReadHistory | Count | ReadRows | ReadPage | RecordEvent
)
Request: TypeAlias = BankRequest | StoreRequest | Prepare | Stage | Hold | Finish
