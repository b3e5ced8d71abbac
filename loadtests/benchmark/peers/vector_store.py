"""The benchmark's operations on a store that knows only vectors."""

import shutil
from abc import ABC, abstractmethod
from itertools import count
from pathlib import Path

from loadtests.benchmark.bank import Bank
from loadtests.benchmark.peers.encoders import Encoding, pieces_of
from loadtests.benchmark.rows import Narrowing, Row
from loadtests.benchmark.worker import CHECKOUT
from serve_app.kit.arrays import Floats

SERVERS = CHECKOUT / ".venv-peers-servers/bin"


class VectorStore(Encoding, ABC):
    """It holds one bank and checks no key, which is its quickest case."""

    store: Path
    """The folder of its data."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def build(self, bank: Bank) -> None: ...

    @abstractmethod
    def search(self, vector: Floats, narrowing: Narrowing) -> list[int]:
        """Fetches the best rows' texts and metadata, and returns their numbers."""

    @abstractmethod
    def insert(self, rows: list[Row], vectors: Floats) -> list:
        """Durable once it returns the new ids, as the other writes are."""

    @abstractmethod
    def replace(self, row_id: object, row: Row, vector: Floats) -> None: ...

    @abstractmethod
    def remove(self, ids: list) -> None: ...

    def seed(self, bank: Bank, kept: Path) -> None:
        """An index of a million takes half an hour to build, so a copy stays in `kept` for the next run."""
        copy = kept / f"{type(self).__name__}.tar"
        if not copy.exists():
            self.ids = count()
            self.build(bank)
        self.stop()
        if copy.exists():
            shutil.rmtree(self.store)
            shutil.unpack_archive(copy, self.store, filter="fully_trusted")
        else:
            Path(shutil.make_archive(f"{copy}.draft", "tar", self.store)).rename(copy)
        self.start()
        self.ids = count(bank.size)

    def query(self, text: str, narrowing: Narrowing) -> dict:
        return {"found": self.search(self.encoder.query(text), narrowing)}

    def across(self, text: str) -> dict:
        return self.query(text, Narrowing())

    def add(self, row: Row) -> dict:
        return self.batch([row])

    def batch(self, rows: list[Row]) -> dict:
        pieces = pieces_of(rows)
        return {"ids": self.insert(pieces, self.encoder.documents([piece.text for piece in pieces]))}

    import_rows = batch

    def update(self, row_id: object, row: Row) -> dict:
        self.replace(row_id, row, self.encoder.documents([row.text])[0])
        return {"ids": [row_id]}

    def delete(self, row_id: object) -> None:
        self.remove([row_id])
