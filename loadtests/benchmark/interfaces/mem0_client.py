"""Mem0's own Python client, pointed at Retentive. It runs in a worker, in .venv-clients."""

from pathlib import Path

from mem0 import MemoryClient

from loadtests.benchmark.rows import PAGE_SIZE, TOP_K, Narrowing, Row, found_in, ids_in


class Mem0Client:
    def __init__(self, _folder: Path) -> None:
        self._client = None

    def use(self, url: str, key: str, user_id: str) -> None:
        self._client, self._user = MemoryClient(api_key=key, host=url), {"user_id": user_id}

    def query(self, text: str, narrowing: Narrowing) -> dict:
        return self._search(text, self._user | narrowing.as_filter())

    def across(self, text: str) -> dict:
        return self._search(text, {"user_id": "*"})

    def page(self, narrowing: Narrowing) -> dict:
        filters = self._user | narrowing.as_filter()
        return found_in(self._client.get_all(filters=filters, page=1, page_size=PAGE_SIZE)["results"])

    def add(self, row: Row) -> dict:
        return ids_in(self._client.add(row.text, metadata=row.metadata, **self._user)["results"])

    def batch(self, rows: list[Row]) -> dict:
        messages = [{"role": "user", "content": row.text} for row in rows]
        return ids_in(self._client.add(messages, **self._user)["results"])

    def update(self, memory_id: str, row: Row) -> dict:
        return ids_in([self._client.update(memory_id, text=row.text)])

    def delete(self, memory_id: str) -> None:
        self._client.delete(memory_id)

    def erase(self) -> None:
        self._client.delete_users(**self._user)

    def export(self) -> None:
        export = self._client.create_memory_export(schema='{"type": "object"}', filters=self._user)
        self._client.get_memory_export(memory_export_id=export["id"])

    def close(self) -> None:
        if self._client:
            self._client.client.close()

    def _search(self, text: str, filters: dict) -> dict:
        return found_in(self._client.search(text, filters=filters, top_k=TOP_K, threshold=0)["results"])
