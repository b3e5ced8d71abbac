"""Mem0's open-source library in process, with hybrid search, local Qdrant on disk and no LLM."""

import hashlib
import shutil
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

from fastembed import SparseTextEmbedding
from mem0 import Memory
from mem0.utils import spacy_models
from mem0.utils.lemmatization import lemmatize_for_bm25
from spacy.lang.en.stop_words import STOP_WORDS

from loadtests.benchmark.bank import Bank
from loadtests.benchmark.peers.encoders import Encoding, pieces_of
from loadtests.benchmark.rows import PAGE_SIZE, TOP_K, Narrowing, Row, found_in, ids_in

USER = {"user_id": "user"}


class Mem0Library(Encoding):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._memory = folder / "store", None
        self._dimension = len(self.encoder.query("dimension"))
        # With spaCy's stop words, in place of a list that fastembed would download.
        self._bm25 = SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(folder), stopwords=STOP_WORDS)

    def empty(self) -> None:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir()
        self._open()

    def seed(self, bank: Bank, _kept: Path) -> None:
        """Stores what `add` would, without encoding again."""
        self.empty()
        self._size = bank.size
        store = self._memory.vector_store
        database = store.client._client.collections[store.collection_name].storage.storage
        # For this connection only. Each row is a commit.
        database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")
        for part in bank.parts():
            store.insert(part.vectors.tolist(), _payloads(part.rows), [str(uuid4()) for _ in part.rows])
        database.executescript("PRAGMA synchronous = FULL; PRAGMA journal_mode = DELETE")

    def chill(self) -> None:
        self.close()

    def wake(self, text: str, narrowing: Narrowing) -> dict:
        self._open()
        return self.query(text, narrowing)

    def query(self, text: str, narrowing: Narrowing) -> dict:
        filters = USER | narrowing.as_filter()
        return found_in(self._memory.search(text, filters=filters, top_k=TOP_K, threshold=0)["results"])

    def page(self, narrowing: Narrowing) -> dict:
        return found_in(self._memory.get_all(filters=USER | narrowing.as_filter(), top_k=PAGE_SIZE)["results"])

    def add(self, row: Row) -> dict:
        messages = [{"role": "user", "content": piece.text} for piece in pieces_of([row])]
        return ids_in(self._memory.add(messages, metadata=row.metadata, infer=False, **USER)["results"])

    def update(self, memory_id: str, row: Row) -> dict:
        self._memory.update(memory_id, row.text)
        return {"ids": [memory_id]}

    def delete(self, memory_id: str) -> None:
        self._memory.delete(memory_id)

    def remove(self, ids: list[str]) -> None:
        store = self._memory.vector_store
        store.client.delete(store.collection_name, ids)

    def erase(self) -> None:
        self._memory.delete_all(**USER)

    def export(self) -> None:
        self._memory.get_all(filters=USER, top_k=self._size)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        """This and the next are what Mem0 asks of an embedder."""
        return (self.encoder.query(text) if memory_action == "search" else self.encoder.documents([text])[0]).tolist()

    def embed_batch(self, texts: list[str], memory_action: str = "add") -> list[list[float]]:
        return self.encoder.documents(texts).tolist()

    def close(self) -> None:
        if self._memory:
            self._memory.vector_store.client.close()
            self._memory.close()
            self._memory = None

    def _open(self) -> None:
        store = {"path": str(self._folder / "qdrant"), "on_disk": True, "embedding_model_dims": self._dimension}
        # Mem0 builds both of these clients, and neither is called.
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        self._memory = Memory.from_config(
            {
                "llm": unused,
                "embedder": unused,
                "vector_store": {"provider": "qdrant", "config": store},
                "history_db_path": str(self._folder / "history.db"),
            }
        )
        self._memory.embedding_model, self._memory.vector_store._bm25_encoder = self, self._bm25


def _payloads(rows: list[Row]) -> list[dict]:
    # Mem0 gives spaCy one text at a time, which would take most of the seeding.
    texts = [row.text.lower() for row in rows]
    parsed = dict(zip(texts, spacy_models.get_nlp_lemma().pipe(texts), strict=True))
    with patch.object(spacy_models, "get_nlp_lemma", lambda: parsed.__getitem__):
        return list(map(_payload, rows))


def _payload(row: Row) -> dict:
    stored_at = row.timestamp or datetime.now(UTC).isoformat()
    return {
        **USER,
        **row.metadata,
        "data": row.text,
        "hash": hashlib.md5(row.text.encode()).hexdigest(),
        "text_lemmatized": lemmatize_for_bm25(row.text),
        "created_at": stored_at,
        "updated_at": stored_at,
    }
