"""Sends rows to a server in batches, and keeps count of what became of each."""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import Raw

from serve_app.errors import InvalidRequest
from serve_app.transfer.remote import Remote, encode
from serve_app.transfer.sources import SourceRow
from serve_app.transfer.tidying import Tidier

BATCH_ROWS = 1000
BATCH_BYTES = 2_000_000


class Importer:
    def __init__(self, remote: Remote, tidier: Tidier, on_refusal: Callable[[str, str], None]) -> None:
        self._remote = remote
        self._tidier = tidier
        self._on_refusal = on_refusal
        self.outcomes: Counter[str] = Counter()
        self.memory_ids: set[str] = set()

    def run(self, rows: Iterable[SourceRow], on_progress: Callable[[], None]) -> None:
        batch: list[tuple[str, Raw]] = []
        size = 0
        try:
            for row in rows:
                try:
                    batch.append((row.place, Raw(encode(self._tidier.tidy(row)))))
                except (InvalidRequest, UnicodeError, RecursionError) as error:
                    self._refuse(row.place, str(error))
                    continue
                size += len(batch[-1][1])
                if len(batch) == BATCH_ROWS or size > BATCH_BYTES:
                    full, batch, size = batch, [], 0
                    self._send(full)
                    on_progress()
        finally:
            # What was read before a file broke off is still imported.
            self._send(batch)

    def count_missing(self) -> int:
        """Ask the server afresh for each memory that it has acknowledged."""
        return self._missing(list(self.memory_ids), BATCH_ROWS)

    def _missing(self, memory_ids: list[str], at_once: int) -> int:
        try:
            parts = (memory_ids[start : start + at_once] for start in range(0, len(memory_ids), at_once))
            return sum(
                len(self._remote.post("/v1/memories/import/verify/", {"memory_ids": part})["missing"]) for part in parts
            )
        except InvalidRequest:
            if at_once == 1:
                raise
            return self._missing(memory_ids, at_once // 2)

    def _send(self, batch: list[tuple[str, Raw]]) -> None:
        if not batch:
            return
        try:
            results = self._remote.post("/v1/memories/import/", {"memories": [row for _, row in batch]})["results"]
        except InvalidRequest as error:
            if len(batch) == 1:
                self._refuse(batch[0][0], error.detail)
            else:
                # The server's limits may be lower than the defaults.
                self._send(batch[: len(batch) // 2])
                self._send(batch[len(batch) // 2 :])
            return
        for (place, _), result in zip(batch, results, strict=True):
            if result["status"] == "refused":
                self._refuse(place, result["detail"])
            else:
                self.outcomes[result["status"]] += 1
                self.memory_ids.add(result["id"])

    def _refuse(self, place: str, cause: str) -> None:
        self.outcomes["refused"] += 1
        self._on_refusal(place, cause)
