"""The timed operations, in the order in which they must run."""

from collections.abc import Callable
from typing import NamedTuple

from loadtests.benchmark import neighbours, reads, repositories, writes
from loadtests.benchmark.trial import ByName, Trial


class Operation(NamedTuple):
    run: Callable[[Trial], ByName]
    touches_all: bool = False
    """Its job grows in step with the size."""


READS = {
    "cross-user": Operation(reads.cross_user_search),
    "query-cold": Operation(reads.cold_query, touches_all=True),
    "query-beside-load": Operation(neighbours.beside_load),
    "query": Operation(reads.query),
    "query-equality": Operation(reads.query_by_equality),
    "query-range": Operation(reads.query_by_range),
    "query-long": Operation(reads.long_query),
    "list": Operation(reads.page),
    "list-filtered": Operation(reads.filtered_page),
    "export": Operation(reads.export, touches_all=True),
}
WRITES = {
    "ingest": Operation(writes.ingest),
    "ingest-long": Operation(writes.long_ingest),
    "update": Operation(writes.update),
    "delete": Operation(writes.delete),
    "batch": Operation(writes.batch),
    "import": Operation(writes.import_rows),
    "query-beside-batch": Operation(neighbours.beside_batch),
    "consolidate": Operation(writes.consolidate, touches_all=True),
    "chat": Operation(writes.chat),
    "chat-memory": Operation(writes.chat_with_memory),
    "erase": Operation(writes.erase, touches_all=True),
    "code-index": Operation(repositories.index, touches_all=True),
    "localise": Operation(repositories.localise),
}
