"""Approximate search of a large bank: faiss proposes rows, and their vectors as they are now decide.

On a GPU faiss can remove nothing, and ignores a selector. So the index is never changed: rows written since its
build are scanned exactly, and a filter that leaves too few of the shortlist falls back on exact search.
"""

import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np

from serve_app.kit.arrays import Floats, Rows
from serve_app.kit.faults import logger
from serve_app.search.gpu_clusters import build_index, device_bytes
from serve_app.search.gpu_matrix import QUERY_SCALE, Matrix, fetch
from serve_app.search.gpu_pages import Pages
from serve_app.search.gpu_picking import PICKED_ROWS, Shortlisted, pick, picked
from serve_app.search.picking import union
from serve_app.search.vector_store import Scan

ADDED_SHARE, CHANGED_SHARE = 8, 128
"""The index is built anew once one row in so many has been added, or changed."""
LEAST_ALLOWED = PICKED_ROWS // 2
"""The end of a shortlist is its least sure part, so a filter that leaves less than half of it is searched exactly."""
QUERIES_AT_ONCE = 16
"""As many as faiss's scratch memory holds."""

_one_build_at_a_time = threading.Lock()


class _Keeper(threading.Thread):
    """Builds the index and, when told to, frees it. Either would hold up the event loop."""

    def __init__(self, pages: Pages) -> None:
        super().__init__(name="approximation", daemon=True)
        self.index: Any = None
        self.finished = threading.Event()
        self.dismissal: SimpleQueue[None] = SimpleQueue()
        # An evicted bank gives up its memory at once, and that ends the build.
        self._pages = weakref.proxy(pages)
        self._shape = pages.matrix.rows, pages.dimension, pages.device

    def run(self) -> None:
        try:
            with _one_build_at_a_time:
                self.index = build_index(lambda rows: self._pages.read(rows), *self._shape)
        except ReferenceError:
            pass
        except (RuntimeError, MemoryError) as error:
            logger.warning("A bank is searched exactly, since its approximate index could not be built: %s", error)
        finally:
            self.finished.set()
        self.dismissal.get()
        self.index = None


class Approximation:
    def __init__(self, pages: Pages) -> None:
        """Starts the build."""
        self._rows = pages.matrix.rows
        self._changed: Rows = np.zeros(0, np.int64)
        self._keeper = _Keeper(pages)
        self.finished = self._keeper.finished
        self.gpu_bytes = device_bytes(self._rows, pages.dimension)
        weakref.finalize(self, self._keeper.dismissal.put, None).atexit = False
        self._keeper.start()

    def note_changes(self, rows: Rows) -> None:
        """The rows ascend."""
        if rows[0] < self._rows and len(self._changed) <= self._rows // CHANGED_SHARE:
            self._changed = union(self._changed, rows[rows < self._rows])

    def is_outworn(self, rows: int) -> bool:
        behind = rows - self._rows > self._rows // ADDED_SHARE or len(self._changed) > self._rows // CHANGED_SHARE
        return behind and self.finished.is_set()

    def is_ready(self, rows: int) -> bool:
        return self.finished.is_set() and self._keeper.index is not None and not self.is_outworn(rows)

    def scan(self, matrix: Matrix, queries: list[Floats], evict: Callable[[], bool]) -> Scan | None:
        """`None` while search must be exact."""
        if not self.is_ready(matrix.rows):
            return None
        scaled, starts = matrix.scaled(queries), range(0, len(queries), QUERIES_AT_ONCE)
        found = [self._keeper.index.search(np.array(queries[at : at + QUERIES_AT_ONCE]), PICKED_ROWS) for at in starts]
        estimates, proposed = (np.concatenate(each) for each in zip(*found, strict=True))
        if (proposed < 0).any():
            return None
        # Below the last estimate, a row that faiss left out may be nearer than one that is listed.
        floors = estimates[:, -1] * QUERY_SCALE
        old = union(np.unique(proposed), self._changed)
        parts = [matrix.take(old), *matrix.between(self._rows, matrix.rows)]
        contenders = Matrix(parts, len(old) + matrix.rows - self._rows)
        arrival = fetch(pick(contenders.scores_in_blocks(scaled), PICKED_ROWS))

        async def finish() -> list[Shortlisted]:
            shortlists = []
            for picks, floor, query in zip(await arrival(), floors, scaled, strict=True):
                places, cosines = picked(picks)
                rows = np.where(places < len(old), old.take(places, mode="clip"), places - len(old) + self._rows)
                sure = cosines >= floor
                shortlists.append(Shortlisted(rows[sure], cosines[sure], matrix, query, None, evict, LEAST_ALLOWED))
            return shortlists

        return finish
